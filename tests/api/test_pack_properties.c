/* What holds for every schedule, on seeded random configs. */
#include <stdlib.h>

#include "base/random.h"
#include "support/packed.h"

enum {
    CASES = 1500,
    MOST_GROUPS = 5
};

typedef struct trial {
    uint64_t number;
    uint64_t draws;
    int64_t group_max_tokens[MOST_GROUPS];
    int64_t group_max_tiles[MOST_GROUPS];
    packed *job;
    int64_t *chosen;
    int64_t chosen_count;
} trial;

#define REQUIRE(self, condition) \
    if (!(condition))            \
    check_failed(__FILE__, __LINE__, "case %ju: %s", (uintmax_t)(self)->number, #condition)

static int64_t draw(trial *self, int64_t bound) {
    return (int64_t)bh_random_below(bh_key_branch(1, self->number), self->draws++, (uint64_t)bound);
}

static int64_t draw_limit(trial *self, shape kind, int bits) {
    if (kind == SHAPE_EXTREME)
        return BH_PACK_MAX_LENGTH >> draw(self, 3);
    return 1 + draw(self, kind == SHAPE_TINY ? 9 : INT64_C(1) << (bits + draw(self, 6)));
}

static void open_at_random(trial *self) {
    const shape kind = (shape)draw(self, SHAPE_GIVEN);
    bh_pack_config config = {0};
    config.samples = 1 + draw(self, self->number % 300 ? INT64_C(2) << draw(self, 10) : 100000);
    config.max_tokens = draw_limit(self, kind, 11);
    config.max_tiles = draw(self, 4) ? draw_limit(self, kind, 3) : 0;
    config.ranks = 1 + (int32_t)draw(self, 9);
    config.method = (bh_pack_method)(draw(self, 5) % 3 * draw(self, 2));
    config.order = (bh_pack_order)draw(self, 3);
    config.seed = self->number;
    if (config.method == BH_PACK_PADDED) {
        config.batch_size = 1 + draw(self, 9);
    } else {
        config.parts = draw(self, 3) ? 1 : 2 + (int32_t)draw(self, 3);
        config.group_count = draw(self, 2) ? 0 : 1 + draw(self, MOST_GROUPS);
    }
    for (int64_t group = 0; group < config.group_count; group++) {
        self->group_max_tokens[group] = draw(self, 2) ? draw_limit(self, kind, 11) : 0;
        self->group_max_tiles[group] = draw(self, 2) ? draw_limit(self, kind, 3) : 0;
        config.group_max_tokens = self->group_max_tokens;
        config.group_max_tiles = self->group_max_tiles;
    }
    self->job = packed_open_config(kind, config);
}

static void pack_some(trial *self) {
    packed *job = self->job;
    const int64_t one_in = 1 + draw(self, 3);
    self->chosen = zeroed((size_t)job->config.samples, sizeof *self->chosen);
    for (int64_t id = 0; id < job->config.samples; id++)
        if (draw(self, one_in) == 0)
            self->chosen[self->chosen_count++] = id;
    REQUIRE(self, bh_packer_pack(job->packer, draw(self, 9), self->chosen, self->chosen_count,
                                 &job->packing) == BH_OK);
    packed_read(job);
}

static void check_each_is_placed_once(trial *self) {
    const packed *job = self->job;
    REQUIRE(self, job->packing.samples == self->chosen_count);
    REQUIRE(self, job->offsets[0] == 0);
    REQUIRE(self, job->offsets[job->packing.steps * job->width] == self->chosen_count);
    int *times = zeroed((size_t)job->config.samples, sizeof *times);
    for (int64_t i = 0; i < self->chosen_count; i++) {
        REQUIRE(self, job->ids[i] >= 0 && job->ids[i] < job->config.samples);
        REQUIRE(self, job->weights[i] == 1);
        times[job->ids[i]]++;
    }
    for (int64_t i = 0; i < self->chosen_count; i++)
        REQUIRE(self, times[self->chosen[i]] == 1);
    free(times);
}

static int64_t group_of(const packed *job, int64_t position) {
    return job->config.groups ? job->config.groups[job->ids[position]] : 0;
}

static bool is_oversize(trial *self, int64_t slot) {
    const packed *job = self->job;
    const int64_t group = group_of(job, job->offsets[slot]);
    for (int64_t at = job->offsets[slot]; at < job->offsets[slot + 1]; at++)
        REQUIRE(self, group_of(job, at) == group);
    const int64_t own_tokens = self->group_max_tokens[group],
                  own_tiles = self->group_max_tiles[group];
    const int64_t max_tiles = own_tiles ? own_tiles : job->config.max_tiles;
    return packed_sum(job, slot, job->config.tokens) >
               (own_tokens ? own_tokens : job->config.max_tokens) ||
           (max_tiles && packed_sum(job, slot, job->config.tiles) > max_tiles);
}

static void check_the_packs(trial *self) {
    const packed *job = self->job;
    const bh_packing *packing = &job->packing;
    int64_t empty = 0, oversize = 0;
    for (int64_t slot = 0; slot < packing->steps * job->width; slot++) {
        const int64_t count = packed_count(job, slot);
        REQUIRE(self, count >= 0);
        empty += count == 0;
        if (job->config.method == BH_PACK_PADDED) {
            REQUIRE(self, count <= job->config.batch_size);
        } else if (count > 0 && is_oversize(self, slot)) {
            REQUIRE(self, count == 1);
            oversize++;
        }
    }
    REQUIRE(self, packing->oversize == oversize);
    REQUIRE(self, packing->empty_slots == empty);
    REQUIRE(self, packing->packs + empty == packing->steps * job->width);
    REQUIRE(self, empty == 0 || (packing->packs == packing->samples && empty < job->width));
    REQUIRE(self, packing->lower_bound <= packing->packs);
}

static double tokens_paid(const packed *job, int64_t first_slot) {
    int64_t longest = 0;
    if (job->config.method == BH_PACK_PADDED) {
        for (int64_t at = job->offsets[first_slot]; at < job->offsets[first_slot + 1]; at++)
            if (job->config.tokens[job->ids[at]] > longest)
                longest = job->config.tokens[job->ids[at]];
        return (double)(longest * packed_count(job, first_slot));
    }
    for (int64_t slot = first_slot; slot < first_slot + job->config.parts; slot++)
        if (packed_sum(job, slot, job->config.tokens) > longest)
            longest = packed_sum(job, slot, job->config.tokens);
    return (double)(longest * job->config.parts);
}

static double tiles_paid(const packed *job, int64_t first_slot) {
    int64_t tiles = 0;
    for (int64_t slot = first_slot; slot < first_slot + job->config.parts; slot++)
        tiles += packed_sum(job, slot, job->config.tiles);
    return (double)tiles;
}

static double dist_ratio(const packed *job, double (*load)(const packed *, int64_t)) {
    double ratio = 0;
    for (int64_t step = 0; step < job->packing.steps; step++) {
        const int64_t first = step * job->width, end = first + job->width;
        double peak = 0;
        for (int64_t slot = first; slot < end; slot += job->config.parts)
            peak = fmax(peak, load(job, slot));
        for (int64_t slot = first; peak > 0 && slot < end; slot += job->config.parts)
            ratio +=
                (peak - load(job, slot)) / (job->config.ranks * peak) / (double)job->packing.steps;
    }
    return ratio;
}

static void check_the_ratios(trial *self) {
    const packed *job = self->job;
    double paid = 0, used = 0;
    for (int64_t slot = 0; slot < job->packing.steps * job->width; slot++) {
        paid += slot % job->config.parts ? 0 : tokens_paid(job, slot);
        used += (double)packed_sum(job, slot, job->config.tokens);
    }
    REQUIRE(self, fabs(job->packing.pad_ratio - (paid > 0 ? 1 - used / paid : 0)) < 1e-9);
    REQUIRE(self, fabs(job->packing.token_dist_ratio - dist_ratio(job, tokens_paid)) < 1e-9);
    REQUIRE(self, fabs(job->packing.tile_dist_ratio - dist_ratio(job, tiles_paid)) < 1e-9);
}

TEST(every_schedule_keeps_the_rules) {
    for (uint64_t number = 0; number < CASES; number++) {
        trial self = {.number = number};
        open_at_random(&self);
        pack_some(&self);
        check_each_is_placed_once(&self);
        check_the_packs(&self);
        check_the_ratios(&self);
        free(self.chosen);
        packed_close(self.job);
    }
}

/* The fewest packs for each subset of up to 10 samples, by trying every pack. */
static int64_t fewest_packs(const int64_t *tokens, int count, int64_t limit) {
    int64_t sums[1 << 10] = {0}, fewest[1 << 10] = {0};
    for (int set = 1; set < 1 << count; set++) {
        sums[set] = sums[set & (set - 1)] + tokens[__builtin_ctz((unsigned)set)];
        fewest[set] = count;
        for (int pack = set; pack; pack = (pack - 1) & set)
            if (sums[pack] <= limit && fewest[set ^ pack] + 1 < fewest[set])
                fewest[set] = fewest[set ^ pack] + 1;
    }
    return fewest[(1 << count) - 1];
}

TEST(the_lower_bound_never_passes_the_optimum_and_mostly_meets_it) {
    int met = 0;
    for (uint64_t number = 0; number < 500; number++) {
        trial self = {.number = number};
        int64_t tokens[10];
        const int64_t limit = 2 + draw(&self, INT64_C(8) << draw(&self, 14));
        for (size_t i = 0; i < LENGTH(tokens); i++)
            tokens[i] = limit / 5 + draw(&self, limit - limit / 5 + 1) / (1 + draw(&self, 2));
        packed *job =
            packed_open(SHAPE_GIVEN, .samples = 10, .tokens = tokens, .max_tokens = limit);
        packed_pack(job, 1);
        const int64_t optimum = fewest_packs(tokens, 10, limit);
        REQUIRE(&self, job->packing.lower_bound <= optimum);
        met += job->packing.lower_bound == optimum;
        packed_close(job);
    }
    assert_in_range(met, 450, 500);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_schedule_keeps_the_rules),
        cmocka_unit_test(the_lower_bound_never_passes_the_optimum_and_mostly_meets_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
