/* Draws sources, and reports a loss for each step. */
#include "billhook/mix.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check/hosts/host.h"

enum {
    INTERVAL = 20
};

typedef struct loop {
    bh_mixer *mixer;
    char labels[BH_MAX_SOURCES][24];
    const char *names[BH_MAX_SOURCES];
    double weights[BH_MAX_SOURCES];
    int64_t lengths[BH_MAX_SOURCES];
    bh_on_end on_end[BH_MAX_SOURCES];
} loop;

static bool succeeded(host *self, bh_status status) {
    return host_succeeded(self, status, bh_mixer_error(((loop *)self->own)->mixer));
}

/* The sources are a, b, c and so on, of sizes from 1 to 5. */
static void make_sources(loop *own, const hard_case *hard, int64_t steps) {
    const bool running_out = hard->sources == SOURCES_RUN_OUT;
    for (int i = 0; i < hard->size; i++) {
        snprintf(own->labels[i], sizeof own->labels[i], "%c%.0d", 'a' + i % 26, i / 26);
        own->names[i] = own->labels[i];
        own->weights[i] = running_out && i == 1 ? 0 : 1 + i % 5;
        own->lengths[i] = (1 + i % 5) * steps / INTERVAL;
        own->on_end[i] = running_out ? BH_ON_END_DROP : BH_ON_END_CYCLE;
    }
}

static bool open_mixer(host *self, bh_config shared) {
    loop *own = self->own;
    const hard_case *hard = self->trial->hard;
    bh_mixer_config config = BH_MIXER_CONFIG_INIT;
    HOST_SHARE(config, shared);
    config.steps = INTERVAL * self->trial->setup->turns;
    config.interval = INTERVAL;
    config.ignore_edits = true;
    make_sources(own, hard, config.steps);
    config.sources = hard->size;
    config.names = own->names;
    config.weights = own->weights;
    config.lengths = hard->sources == SOURCES_WITHOUT_LENGTHS ? NULL : own->lengths;
    config.on_end = own->on_end;
    return bh_mixer_open(&config, &own->mixer, &self->result.error) == BH_OK;
}

static void close_mixer(host *self) {
    bh_mixer_close(((loop *)self->own)->mixer);
}

static bh_status decide(host *self) {
    bh_draw draw = BH_DRAW_INIT;
    const bh_status status = bh_mixer_draw(((loop *)self->own)->mixer, &draw);
    succeeded(self, status);
    return status;
}

static uint64_t digest(host *self) {
    uint64_t sum = 0;
    bh_source_stats source = BH_SOURCE_STATS_INIT;
    for (int64_t i = 0; i < self->trial->hard->size; i++) {
        uint64_t bits;
        bh_mixer_get_source(((loop *)self->own)->mixer, i, &source);
        memcpy(&bits, &source.chance, sizeof bits);
        sum = digest_add(sum, bits);
    }
    return sum;
}

static bool train(host *self, bool halfway) {
    bh_mixer *mixer = ((loop *)self->own)->mixer;
    const int64_t turn = self->result.turn;
    const int64_t end = turn * INTERVAL - (halfway ? INTERVAL / 2 : 0);
    bh_draw draw = BH_DRAW_INIT;
    do {
        const bh_status status = bh_mixer_draw(mixer, &draw);
        if (status != BH_OK)
            return succeeded(self, status);
        const double loss = self->trial->hard->value(draw.source, turn);
        if (!succeeded(self, bh_mixer_advance(mixer)) ||
            !succeeded(self, bh_mixer_observe(mixer, draw.source, loss, 32)))
            return false;
    } while (draw.step + 1 < end);
    return true;
}

static bool save(host *self, void *buffer, size_t capacity, size_t *size) {
    const loop *own = self->own;
    return succeeded(self, bh_mixer_save_buffer(own->mixer, buffer, capacity, size));
}

static bool load(host *self, const void *buffer, size_t size) {
    const loop *own = self->own;
    return succeeded(self, bh_mixer_load_buffer(own->mixer, buffer, size, 0));
}

const host_kind mix_host = {
    .hook = "weights",
    .purpose = "weighs sources",
    .turn = "interval",
    .answer = "a weighing",
    .item = "source",
    .cases = mix_cases,
    .own_size = sizeof(loop),
    .open = open_mixer,
    .close = close_mixer,
    .decide = decide,
    .digest = digest,
    .train = train,
    .save = save,
    .load = load,
};
