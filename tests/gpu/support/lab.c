#include "gpu/support/lab.h"

#include <stdlib.h>

rig *lab_attach(rig *run) {
    assert_ok(run, bh_cuda_attach(run->pruner, 0));
    return run;
}

void lab_close(rig *run) {
    rig_close(run);
    place_clear();
}

bh_batch lab_batch(int64_t count, const int64_t *ids, const float *losses) {
    bh_batch batch = BH_BATCH_INIT;
    batch.count = count;
    batch.ids = place_array(ids, (size_t)count * sizeof *ids, 0);
    batch.losses = place_array(losses, (size_t)count * sizeof *losses, 0);
    return batch;
}

bh_batch lab_plan_batch(const rig *run, int64_t first, int64_t end) {
    float *losses = zeroed((size_t)(end - first), sizeof *losses);
    for (int64_t i = first; i < end; i++)
        losses[i - first] = loss_is_noisy(run->ids[i], run->plan.epoch);
    const bh_batch batch = lab_batch(end - first, run->ids + first, losses);
    free(losses);
    return batch;
}

void lab_train(rig *run, int64_t first, int64_t end) {
    const bh_batch batch = lab_plan_batch(run, first, end);
    assert_ok(run, bh_cuda_observe(run->pruner, &batch, NULL, place_stream()));
    rig_advance(run, (end - first) * run->config.shards);
}

void lab_train_on_host(rig *run, int64_t first, int64_t end) {
    for (int64_t i = first; i < end; i++)
        rig_observe(run, run->ids[i], loss_is_noisy(run->ids[i], run->plan.epoch));
    rig_advance(run, (end - first) * run->config.shards);
}

static float *scores_of(rig *run) {
    float *scores = zeroed((size_t)run->config.samples, sizeof *scores);
    assert_ok(run, bh_pruner_scores(run->pruner, 0, run->config.samples, scores));
    return scores;
}

bool lab_plan_alike(rig *run, rig *reference) {
    const bool planned = rig_plan(run);
    assert_int_equal(planned, rig_plan(reference));
    assert_int_equal(run->plan.digest, reference->plan.digest);
    float *scores = scores_of(run);
    float *expected = scores_of(reference);
    assert_memory_equal(scores, expected, (size_t)run->config.samples * sizeof *scores);
    free(expected);
    free(scores);
    return planned;
}

void *lab_save(rig *run, size_t *size) {
    assert_ok(run, bh_pruner_save_buffer(run->pruner, NULL, 0, size));
    void *checkpoint = zeroed(*size, 1);
    assert_ok(run, bh_pruner_save_buffer(run->pruner, checkpoint, *size, size));
    return checkpoint;
}
