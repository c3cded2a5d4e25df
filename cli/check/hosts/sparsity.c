/* Prunes a model round by round, and gives it new weights in between, as training would. */
#include "billhook/sparsity.h"

#include <stdlib.h>

#include "check/hosts/host.h"

enum {
    TENSORS = 3
};

typedef struct loop {
    bh_sparsity *sparsity;
    bh_tensor tensors[TENSORS];
    int64_t shapes[TENSORS][2];
    int64_t tensor_count;
    float *values; /* the weights, and then as many for each column */
    uint8_t *bits; /* room for a tensor's mask */
} loop;

static bool succeeded(host *self, bh_status status) {
    return host_succeeded(self, status, bh_sparsity_error(((loop *)self->own)->sparsity));
}

/* Matrices with 60, 30 and 10% of the weights, or for a tiny model a tensor for each weight. */
static void make_tensors(loop *own, int64_t size) {
    static const char *const names[TENSORS] = {"0.weight", "1.weight", "2.weight"};
    static const int64_t rows[TENSORS] = {30, 15, 5};
    const bool tiny = size <= TENSORS;
    own->tensor_count = tiny ? size : TENSORS;
    float *values = own->values;
    for (int64_t i = 0; i < own->tensor_count; i++) {
        own->shapes[i][0] = tiny ? 1 : rows[i];
        own->shapes[i][1] = tiny ? 1 : size / 50;
        own->tensors[i] = (bh_tensor){sizeof(bh_tensor), names[i],        own->shapes[i], 2,
                                      BH_FLOAT32,        .values = values};
        values += own->shapes[i][0] * own->shapes[i][1];
    }
}

static void make_weights(host *self) {
    const hard_case *hard = self->trial->hard;
    float *weights = ((loop *)self->own)->values;
    for (int64_t id = 0; id < hard->size; id++)
        weights[id] = hard->value(id, self->result.turn + 1) * (id % 2 ? -1.0F : 1.0F);
}

static bool open_pruner(host *self, bh_config shared) {
    loop *own = self->own;
    const check_setup *setup = self->trial->setup;
    const int64_t size = self->trial->hard->size;
    *own = (loop){.values = calloc((1 + setup->columns.count) * (size_t)size, sizeof(float)),
                  .bits = malloc((size_t)size / 8 + 1)};
    if (!host_allocated(self, own->values) || !host_allocated(self, own->bits))
        return false;
    make_tensors(own, size);
    make_weights(self);

    bh_sparsity_config config = BH_SPARSITY_CONFIG_INIT;
    HOST_SHARE(config, shared);
    config.tensors = (const bh_tensor *[]){&own->tensors[0], &own->tensors[1], &own->tensors[2]};
    config.tensor_count = own->tensor_count;
    config.rounds = setup->turns;
    config.watch = false;
    return bh_sparsity_open(&config, &own->sparsity, &self->result.error) == BH_OK &&
           succeeded(self, bh_sparsity_snapshot(own->sparsity));
}

static void close_pruner(host *self) {
    loop *own = self->own;
    bh_sparsity_close(own->sparsity);
    free(own->values);
    free(own->bits);
}

static bool attach(host *self, const supply *column, float *values) {
    const loop *own = self->own;
    for (int64_t id = 0; id < self->trial->hard->size; id++)
        values[id] = (float)supply_value(column, id, self->result.turn, 0);
    for (int64_t i = 0; i < own->tensor_count; i++) {
        bh_tensor part = own->tensors[i];
        part.values = values + ((float *)part.values - own->values);
        if (!succeeded(self, bh_sparsity_attach(own->sparsity, column->name, &part)))
            return false;
    }
    return true;
}

static bh_status decide(host *self) {
    const loop *own = self->own;
    const supplies *columns = &self->trial->setup->columns;
    float *room = own->values;
    for (size_t i = 0; !self->trial->bare && i < columns->count; i++) {
        room += self->trial->hard->size;
        if (columns->items[i].kind != SUPPLY_LABEL && !attach(self, &columns->items[i], room))
            return self->result.error.status;
    }
    const bh_status status = bh_sparsity_prune(own->sparsity);
    succeeded(self, status);
    return status;
}

static uint64_t digest(host *self) {
    const loop *own = self->own;
    uint64_t sum = 0;
    for (int64_t i = 0; i < own->tensor_count; i++) {
        const size_t size = (size_t)(own->shapes[i][0] * own->shapes[i][1] + 7) / 8;
        bh_weight_mask_read(bh_sparsity_mask(own->sparsity), own->tensors[i].name, own->bits, size,
                            NULL);
        for (size_t at = 0; at < size; at++)
            sum = digest_add(sum, own->bits[at]);
    }
    return sum;
}

static bool train(host *self, bool halfway) {
    (void)halfway;
    make_weights(self);
    return succeeded(self, bh_sparsity_apply(((loop *)self->own)->sparsity));
}

static bool save(host *self, void *buffer, size_t capacity, size_t *size) {
    const loop *own = self->own;
    return succeeded(self, bh_sparsity_save_buffer(own->sparsity, buffer, capacity, size));
}

static bool load(host *self, const void *buffer, size_t size) {
    const loop *own = self->own;
    return succeeded(self, bh_sparsity_load_buffer(own->sparsity, buffer, size));
}

static bool measure(host *self) {
    bh_sparsity_stats stats = BH_SPARSITY_STATS_INIT;
    const bh_status status = bh_sparsity_measure(((loop *)self->own)->sparsity, &stats);
    self->result.peak_bytes = stats.peak_memory_bytes;
    return succeeded(self, status);
}

const host_kind sparsity_host = {
    .hook = "prune",
    .purpose = "prunes weights",
    .turn = "round",
    .answer = "a mask",
    .item = "weight",
    .cases = sparsity_cases,
    .takes_columns = true,
    .own_size = sizeof(loop),
    .open = open_pruner,
    .close = close_pruner,
    .decide = decide,
    .digest = digest,
    .train = train,
    .save = save,
    .load = load,
    .measure = measure,
};
