/* What the library asks of CUDA, and how it takes a failure. Only the emulator can show these. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gpu/emulator/emulator.h"
#include "gpu/support/lab.h"

#define SETTINGS .samples = 1000, .epochs = 3, .policy = "infobatch"
#define CHANNEL_BYTES (1024 * sizeof(float))

/* First, while device 0 has never been used. */
TEST(the_current_device_stays_and_no_other_context_is_created) {
    for (int hosts = -1; hosts < EMULATED_DEVICES; hosts++) {
        if (hosts >= 0)
            assert_cuda(cudaSetDevice(hosts));
        rig *run = rig_open(SETTINGS);
        assert_ok(run, bh_cuda_attach(run->pruner, 1));
        assert_int_equal(emulator_current_device(), hosts);
        rig_plan(run);
        assert_int_equal(emulator_current_device(), hosts);
        assert_ok(run, bh_cuda_observe(run->pruner, &(bh_batch)BH_BATCH_INIT, NULL, NULL));
        assert_int_equal(emulator_current_device(), hosts);
        rig_close(run);
        assert_int_equal(emulator_current_device(), hosts);
        assert_int_equal(emulator_count().has_context[0], hosts >= 0);
    }
    assert_cuda(cudaSetDevice(0));
}

TEST(a_report_is_one_launch_and_nothing_else) {
    rig *run = lab_open(SETTINGS);
    rig_plan(run);
    const bh_batch batch = lab_plan_batch(run, 0, 128);
    void *results = place_array(NULL, sizeof(bh_cuda_totals), 0);
    void *stream = place_stream();
    bh_tokens tokens = BH_TOKENS_INIT;
    tokens.length = 1;

    const int64_t allocations = rig_stats(run).allocations;
    const emulator_counts before = emulator_count();
    assert_ok(run, bh_cuda_observe(run->pruner, &batch, results, stream));
    assert_ok(run, bh_cuda_score(run->pruner, &batch, stream));
    assert_ok(run, bh_cuda_observe_tokens(run->pruner, &batch, &tokens, results, stream));
    rig_advance(run, 128);
    assert_int_equal(rig_stats(run).allocations, allocations);
    const emulator_counts after = emulator_count();
    assert_int_equal(after.launches, before.launches + 3);
    assert_int_equal(after.waits, before.waits);
    assert_int_equal(after.copies, before.copies);
    assert_int_equal(after.allocations, before.allocations);
    lab_close(run);
}

TEST(a_plan_moves_losses_and_weights_once_through_pinned_memory) {
    rig *run = lab_open(SETTINGS);
    rig_plan(run);
    lab_train(run, 0, run->plan.count);
    const emulator_counts before = emulator_count();
    rig_plan(run);
    const emulator_counts after = emulator_count();
    assert_in_range(after.bytes_to_host - before.bytes_to_host, CHANNEL_BYTES, CHANNEL_BYTES + 64);
    assert_int_equal(after.bytes_to_device - before.bytes_to_device, CHANNEL_BYTES);
    assert_int_equal(after.unpinned_copies, before.unpinned_copies);
    assert_int_equal(after.allocations, before.allocations);
    lab_close(run);
}

TEST(stats_show_what_is_held_and_closing_frees_it) {
    rig *run = lab_open(SETTINGS, .signals = (const char *[]){"margin"}, .signal_count = 1);
    assert_in_range(rig_stats(run).device_bytes, 4 * CHANNEL_BYTES, 4 * CHANNEL_BYTES + 64);
    assert_int_equal(rig_stats(run).device_bytes, emulator_count().device_bytes);
    assert_int_equal(rig_stats(run).pinned_bytes, emulator_count().pinned_bytes);
    rig_close(run);
    assert_int_equal(emulator_count().device_bytes + emulator_count().pinned_bytes, 0);
}

TEST(a_forked_child_closes_its_copy_without_calling_cuda) {
    rig *run = lab_open(SETTINGS);
    const long waits = emulator_count().waits;
    const pid_t child = fork();
    if (child == 0) {
        rig_close(run);
        _exit(emulator_count().waits == waits && emulator_count().device_bytes > 0 ? 0 : 1);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    rig_close(run);
}

/* ---- Failures -------------------------------------------------------------------------------- */

TEST(a_missing_driver_reads_as_no_gpu) {
    int32_t count = -1;
    bh_error error;
    emulator_fail_after(0, cudaErrorInsufficientDriver, false);
    assert_int_equal(bh_cuda_devices(&count, &error), BH_ERROR_DEVICE);
    assert_true(emulator_recover());
    assert_int_equal(count, 0);
    assert_contains(error.message, "no GPU here: NVIDIA's driver is missing");
}

TEST(a_failed_attach_changes_nothing) {
    rig *run = rig_open(SETTINGS);
    rig_plan(run);
    const int64_t memory = rig_stats(run).memory_bytes;
    for (long calls = 1;; calls++) {
        emulator_fail_after(calls, cudaErrorMemoryAllocation, true);
        const bh_status status = bh_cuda_attach(run->pruner, 1);
        if (!emulator_recover())
            break;
        assert_refused(run, status, BH_ERROR_MEMORY, "out of memory (error 2)");
        assert_int_equal(emulator_count().device_bytes + emulator_count().pinned_bytes, 0);
        assert_int_equal(rig_stats(run).device_bytes + rig_stats(run).pinned_bytes, 0);
        assert_int_equal(rig_stats(run).memory_bytes, memory);
        assert_int_equal(emulator_current_device(), 0);
    }
    assert_true(rig_stats(run).device_bytes > 0);
    rig_close(run);
}

/* Before the plan is made, the call fails. After, it warns, and the next wait makes up for it. */
TEST(whichever_call_fails_in_a_plan_the_run_goes_on_alike) {
    int refused = 0;
    int warned = 0;
    for (bool struck = true; struck;) {
        rig *run = lab_open(SETTINGS);
        rig *reference = rig_open(SETTINGS);
        lab_plan_alike(run, reference);
        lab_train(run, 0, run->plan.count);
        rig_train(reference, loss_is_noisy);
        rig_plan(reference);

        emulator_fail_after(refused + warned, cudaErrorUnknown, false);
        const bh_status status = bh_pruner_plan(run->pruner, &run->plan);
        struck = emulator_recover();
        if (status != BH_OK) {
            assert_refused(run, status, BH_ERROR_DEVICE, "CUDA failed while");
            assert_ok(run, bh_pruner_plan(run->pruner, &run->plan));
            refused++;
        } else if (struck) {
            assert_contains(run->warnings, "the GPU lacks the current plan");
            assert_refused(run, bh_cuda_score(run->pruner, &(bh_batch)BH_BATCH_INIT, NULL),
                           BH_ERROR_DEVICE, "the GPU lacks the current plan");
            assert_ok(run, bh_cuda_wait(run->pruner));
            warned++;
        }
        assert_ok(run, bh_pruner_read(run->pruner, 0, run->plan.count, run->ids, NULL));
        lab_train(run, 0, run->plan.count);
        rig_train(reference, loss_is_noisy);
        lab_plan_alike(run, reference);
        rig_close(reference);
        lab_close(run);
    }
    assert_true(refused > 0 && warned > 0);
}

TEST(a_run_whose_gpu_has_died_can_be_detached_and_saved) {
    rig *run = lab_open(SETTINGS);
    rig_plan(run);
    lab_train(run, 0, 10);
    size_t size;
    emulator_fail_after(0, cudaErrorIllegalAddress, true);
    assert_refused(run, bh_pruner_save_buffer(run->pruner, NULL, 0, &size), BH_ERROR_DEVICE,
                   "(error 700)");
    bh_cuda_detach(run->pruner);
    assert_contains(run->warnings, "the GPU's latest reports are lost");
    free(lab_save(run, &size));
    emulator_recover();
    lab_close(run);
}

TEST(a_stream_of_another_device_is_an_error) {
    rig *run = rig_open(SETTINGS);
    assert_ok(run, bh_cuda_attach(run->pruner, 1));
    assert_refused(run, bh_cuda_score(run->pruner, &(bh_batch)BH_BATCH_INIT, place_stream()),
                   BH_ERROR_DEVICE, "CUDA failed while launching a report");
    lab_close(run);
}

/* ---- Ranks ----------------------------------------------------------------------------------- */

/* Rank 0 of two. The other rank votes as this one does but never fails, and has reported a loss of
 * 50 for sample 1. */
typedef struct pair {
    int reductions;
    int device_reductions;
    int failures_heard;
    bool fail_after_reducing;
} pair;

static bh_status reduce_max(void *user, float *values, size_t count, double seconds,
                            bh_error *error) {
    (void)seconds, (void)error;
    if (count == 1) /* the roll call at the start */
        return BH_OK;
    ((pair *)user)->reductions++;
    values[1] = fmaxf(values[1], 50);
    return BH_OK;
}

static bh_status reduce_max_device(void *user, float *values, size_t count, double seconds,
                                   bh_error *error) {
    (void)seconds, (void)error;
    pair *ranks = user;
    float mine[1024];
    assert_int_equal(count, LENGTH(mine));
    assert_cuda(cudaMemcpy(mine, values, sizeof mine, cudaMemcpyDeviceToHost));
    assert_same(mine[2], 2); /* from the host */
    assert_same(mine[3], 3); /* from the device */
    mine[1] = fmaxf(mine[1], 50);
    assert_cuda(cudaMemcpy(values, mine, sizeof mine, cudaMemcpyHostToDevice));
    ranks->device_reductions++;
    if (ranks->fail_after_reducing)
        emulator_fail_after(0, cudaErrorUnknown, false);
    return BH_OK;
}

/* A vote starts with its occasion and its status. */
static bh_status gather(void *user, const void *mine, void *all, size_t size, double seconds,
                        bh_error *error) {
    (void)seconds, (void)error;
    int32_t *other = memcpy((char *)all + size, mine, size);
    memcpy(all, mine, size);
    ((pair *)user)->failures_heard += other[1] != BH_OK;
    other[1] = BH_OK;
    return BH_OK;
}

static bh_status broadcast(void *user, void *bytes, size_t size, int32_t root, double seconds,
                           bh_error *error) {
    (void)user, (void)bytes, (void)size, (void)seconds, (void)error;
    assert_int_equal(root, 0);
    return BH_OK;
}

static rig *open_pair(pair *ranks, bool reduces_on_device) {
    const bh_transport transport = {
        sizeof transport, 0,      2,         ranks,
        reduce_max,       gather, broadcast, reduces_on_device ? reduce_max_device : NULL};
    rig *run = lab_open(.samples = 10, .transport = &transport);
    const bh_batch on_host = {
        .size = sizeof on_host, .count = 1, .ids = (int64_t[]){2}, .losses = (float[]){2}};
    const bh_batch on_device = lab_batch(1, (int64_t[]){3}, (float[]){3});
    assert_ok(run, bh_pruner_score(run->pruner, &on_host));
    assert_ok(run, bh_cuda_score(run->pruner, &on_device, place_stream()));
    return run;
}

static void plan_and_close_pair(rig *run) {
    rig_plan(run);
    assert_same(rig_score_of(run, 1), 50);
    assert_same(rig_score_of(run, 2), 2);
    assert_same(rig_score_of(run, 3), 3);
    lab_close(run);
}

TEST(the_all_reduce_runs_on_the_device_if_the_transport_can) {
    for (int on_device = 0; on_device < 2; on_device++) {
        pair ranks = {0};
        plan_and_close_pair(open_pair(&ranks, on_device));
        assert_int_equal(ranks.device_reductions, on_device);
        assert_int_equal(ranks.reductions, !on_device);
    }
}

TEST(the_ranks_vote_on_a_failure_before_or_after_the_all_reduce) {
    for (int variant = 0; variant < 4; variant++) {
        pair ranks = {.fail_after_reducing = variant % 2};
        rig *run = open_pair(&ranks, true);
        if (!ranks.fail_after_reducing)
            emulator_fail_after(0, cudaErrorUnknown, false);
        assert_refused(
            run, variant < 2 ? bh_pruner_sync(run->pruner) : bh_pruner_plan(run->pruner, NULL),
            BH_ERROR_DEVICE, "on rank 0: CUDA failed while");
        assert_true(emulator_recover());
        assert_int_equal(ranks.failures_heard, 1);
        assert_int_equal(ranks.device_reductions, ranks.fail_after_reducing);
        ranks.fail_after_reducing = false;
        plan_and_close_pair(run);
    }
}

int main(void) {
    place_announce();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_current_device_stays_and_no_other_context_is_created),
        cmocka_unit_test(a_report_is_one_launch_and_nothing_else),
        cmocka_unit_test(a_plan_moves_losses_and_weights_once_through_pinned_memory),
        cmocka_unit_test(stats_show_what_is_held_and_closing_frees_it),
        cmocka_unit_test(a_forked_child_closes_its_copy_without_calling_cuda),
        cmocka_unit_test(a_missing_driver_reads_as_no_gpu),
        cmocka_unit_test(a_failed_attach_changes_nothing),
        cmocka_unit_test(whichever_call_fails_in_a_plan_the_run_goes_on_alike),
        cmocka_unit_test(a_run_whose_gpu_has_died_can_be_detached_and_saved),
        cmocka_unit_test(a_stream_of_another_device_is_an_error),
        cmocka_unit_test(the_all_reduce_runs_on_the_device_if_the_transport_can),
        cmocka_unit_test(the_ranks_vote_on_a_failure_before_or_after_the_all_reduce),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
