#include "support/packed.h"

#include <stdlib.h>

#include "base/random.h"

static int64_t draw(int64_t id, uint64_t purpose, int64_t bound) {
    return (int64_t)bh_random_below(bh_key_branch(7, purpose), (uint64_t)id, (uint64_t)bound);
}

static int64_t long_tailed(int64_t id, int most_bits) {
    return 1 + draw(id, 0, INT64_C(1) << (most_bits - draw(id, 1, 6)));
}

static void make_sample(shape kind, int64_t id, int64_t *tokens, int64_t *tiles) {
    static const int64_t grids[] = {1, 3, 3, 3, 5, 5, 5, 5, 5};
    if (kind == SHAPE_TINY || kind == SHAPE_EXTREME) {
        *tokens = kind == SHAPE_TINY ? draw(id, 0, 4) : long_tailed(id, 31) - 1;
        *tiles = kind == SHAPE_TINY ? draw(id, 2, 3) : long_tailed(~id, 31) - 1;
        return;
    }
    if (kind == SHAPE_IMAGES)
        *tiles = grids[draw(id, 2, LENGTH(grids))];
    if (kind == SHAPE_MIXED && draw(id, 3, 2))
        *tiles = 1 + draw(id, 2, 12);
    *tokens = *tiles ? 256 * *tiles + 30 + long_tailed(id, 9) : long_tailed(id, 12);
}

packed *packed_open_config(shape kind, bh_pack_config config) {
    packed *job = zeroed(1, sizeof *job);
    const int64_t samples = config.samples;
    int64_t *tokens = job->made = zeroed(3 * (size_t)samples, sizeof(int64_t));
    int64_t *tiles = tokens + samples, *groups = tiles + samples;
    for (int64_t id = 0; id < samples; id++) {
        make_sample(kind, id, &tokens[id], &tiles[id]);
        if (config.group_count > 1)
            groups[id] =
                draw(id, 4, 100) ? draw(id, 5, config.group_count - 1) : config.group_count - 1;
    }
    if (kind != SHAPE_GIVEN) {
        config.tokens = tokens;
        config.tiles = kind == SHAPE_TEXT ? NULL : tiles;
    }
    if (config.group_count && !config.groups)
        config.groups = groups;
    config.size = sizeof config;
    config.ranks += !config.ranks;
    config.parts += !config.parts;
    job->config = config;
    job->width = (int64_t)config.ranks * config.parts;
    job->packing = (bh_packing)BH_PACKING_INIT;
    bh_error error;
    if (bh_packer_open(&config, &job->packer, &error) != BH_OK)
        check_failed(__FILE__, __LINE__, "%s", error.message);
    return job;
}

static void forget(packed *job) {
    free(job->offsets);
    free(job->ids);
    free(job->weights);
}

void packed_close(packed *job) {
    bh_packer_close(job->packer);
    forget(job);
    free(job->made);
    free(job);
}

void packed_read(packed *job) {
    const int64_t slots = job->packing.steps * job->width, samples = job->packing.samples;
    forget(job);
    job->offsets = zeroed((size_t)slots + 1, sizeof *job->offsets);
    job->ids = zeroed((size_t)samples + 1, sizeof *job->ids);
    job->weights = zeroed((size_t)samples + 1, sizeof *job->weights);
    assert_int_equal(bh_packer_offsets(job->packer, 0, slots + 1, job->offsets), BH_OK);
    assert_int_equal(bh_packer_read(job->packer, 0, samples, job->ids, job->weights), BH_OK);
}

void packed_pack(packed *job, int64_t epoch) {
    if (bh_packer_pack(job->packer, epoch, NULL, 0, &job->packing) != BH_OK)
        check_failed(__FILE__, __LINE__, "%s", bh_packer_error(job->packer)->message);
    packed_read(job);
}

void packed_pack_plan(packed *job, rig *run) {
    assert_ok(run, bh_pruner_pack(run->pruner, job->packer, &job->packing));
    packed_read(job);
}

int64_t packed_count(const packed *job, int64_t slot) {
    return job->offsets[slot + 1] - job->offsets[slot];
}

int64_t packed_sum(const packed *job, int64_t slot, const int64_t *lengths) {
    int64_t sum = 0;
    for (int64_t at = job->offsets[slot]; lengths && at < job->offsets[slot + 1]; at++)
        sum += lengths[job->ids[at]];
    return sum;
}

static void report(packed *job, rig *run, int64_t slot, loss_fn loss) {
    const int64_t count = packed_count(job, slot), *ids = job->ids + job->offsets[slot];
    float *losses = zeroed(3 * (size_t)count + 1, sizeof *losses), *weights = losses + 2 * count;
    int64_t *offsets = zeroed((size_t)count + 1, sizeof *offsets);
    for (int64_t i = 0; i < count; i++) {
        losses[2 * i + 1] = 2 * loss(ids[i], run->plan.epoch);
        offsets[i + 1] = 2 * (i + 1);
    }
    const bh_batch batch = {sizeof batch, count, ids, losses, .weights = weights};
    bh_tokens tokens = {sizeof tokens, 2 * count, .offsets = offsets};
    assert_ok(run, bh_pruner_observe_tokens(run->pruner, &batch, &tokens));
    for (int64_t i = 0; i < count; i++)
        assert_same(job->weights[job->offsets[slot] + i], weights[i]);
    free(offsets);
    free(losses);
}

void packed_train(packed *job, rig *run, int64_t steps, int32_t rank, loss_fn loss) {
    const int64_t end = job->packing.first_step + steps;
    for (int64_t step = job->packing.first_step; step < end && step < job->packing.steps; step++) {
        const int64_t first = step * job->width;
        for (int64_t slot = 0; slot < job->width; slot++)
            if (rank == ALL_RANKS || rank == slot / job->config.parts)
                report(job, run, first + slot, loss);
        rig_advance(run, job->offsets[first + job->width] - job->offsets[first]);
    }
}
