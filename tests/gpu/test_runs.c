/* Whole runs through billhook/cuda.h, each beside one that reports on the host. */
#include <stdlib.h>

#include "gpu/support/lab.h"

#define SETTINGS .samples = 1500, .epochs = 4, .policy = "infobatch"

TEST(device_and_host_reports_give_the_same_plans) {
    for (int64_t i = 0; bh_policy_builtin(i); i++) {
        const bh_config config =
            CONFIG(.samples = 1500, .epochs = 5, .policy = bh_policy_builtin(i));
        rig *run = lab_attach(rig_open_for_builtin(config));
        rig *reference = rig_open_for_builtin(config);
        while (lab_plan_alike(run, reference)) {
            lab_train(run, 0, run->plan.count);
            rig_train(reference, loss_is_noisy);
            if (run->plan.epoch % 8 == 0)
                place_clear();
        }
        rig_close(reference);
        lab_close(run);
    }
}

TEST(the_mean_is_a_float_unless_the_losses_are_doubles) {
    rig *run = lab_open(.policy_source = PLAN("return ctx:all():thin(ctx.seen:invert(), 0.5)"));
    rig_plan(run);
    bh_batch batch = lab_batch(2, run->ids, (float[]){1, 2});
    float single;
    void *mean = place_array(NULL, sizeof single, 0);
    assert_ok(run, bh_cuda_observe(run->pruner, &batch, mean, NULL));
    place_read(&single, mean, sizeof single);
    assert_same(single, 3);

    const double losses[] = {0.1, 0.2};
    double exact;
    batch.losses = PLACE(losses);
    batch.dtype = BH_FLOAT64;
    mean = place_array(NULL, sizeof exact, 0);
    assert_ok(run, bh_cuda_observe(run->pruner, &batch, mean, NULL));
    place_read(&exact, mean, sizeof exact);
    assert_same(exact, 0.1 + 0.2);
    lab_close(run);
}

TEST(a_pruner_can_come_to_the_device_and_leave_it_within_an_epoch) {
    rig *run = rig_open(SETTINGS);
    rig *reference = rig_open(SETTINGS);
    while (lab_plan_alike(run, reference)) {
        lab_train_on_host(run, 0, 100);
        lab_attach(lab_attach(run));
        lab_train(run, 100, 300);
        lab_train_on_host(run, 300, 400);
        if (run->plan.epoch % 2) {
            bh_cuda_detach(run->pruner);
            assert_int_equal(rig_stats(run).device_bytes, 0);
        }
        lab_train_on_host(run, 400, run->plan.count);
        rig_train(reference, loss_is_noisy);
    }
    assert_int_equal(run->warning_count, 0);
    rig_close(reference);
    lab_close(run);
}

TEST(a_sample_reported_on_both_sides_keeps_the_larger_loss) {
    rig *run = lab_open(.samples = 3);
    const bh_batch batch = lab_batch(3, (int64_t[]){0, 1, 2}, (float[]){-1, -7, NAN});
    assert_ok(run, bh_cuda_score(run->pruner, &batch, NULL));
    rig_score_all(run, loss_is_id);
    rig_plan(run);
    assert_same(rig_score_of(run, 2), NAN);
    assert_ok(run, bh_cuda_observe(run->pruner, &batch, NULL, NULL));
    rig_observe(run, 0, -2);
    rig_observe(run, 1, -6);
    rig_advance(run, 3);
    rig_plan(run);
    assert_same(rig_score_of(run, 0), -1);
    assert_same(rig_score_of(run, 1), -6);
    lab_close(run);
}

TEST(more_samples_than_pinned_memory_holds_at_once) {
    const bh_config config = CONFIG(.samples = 2200000, .epochs = 2,
                                    .policy_source = PLAN("return ctx:all():limit(5000)"));
    rig *run = lab_attach(rig_open_config(config));
    rig *reference = rig_open_config(config);
    assert_int_equal(rig_stats(run).pinned_bytes, 8 << 20);
    while (lab_plan_alike(run, reference)) {
        lab_train(run, 0, run->plan.count);
        rig_train(reference, loss_is_noisy);
    }
    rig_close(reference);
    lab_close(run);
}

/* ---- Checkpoints and failures ---------------------------------------------------------------- */

TEST(a_checkpoint_holds_the_reports_that_are_under_way) {
    for (int attach_first = 0; attach_first < 2; attach_first++) {
        rig *first = lab_open(SETTINGS);
        rig *reference = rig_open(SETTINGS);
        lab_plan_alike(first, reference);
        lab_train(first, 0, 600);
        size_t size;
        void *checkpoint = lab_save(first, &size);
        rig_close(first);

        rig *run = attach_first ? lab_open(SETTINGS) : rig_open(SETTINGS);
        assert_ok(run, bh_pruner_load_buffer(run->pruner, checkpoint, size, 0));
        rig_plan(lab_attach(run));
        do {
            lab_train(run, 0, run->plan.count);
            rig_train(reference, loss_is_noisy);
        } while (lab_plan_alike(run, reference));
        free(checkpoint);
        rig_close(reference);
        lab_close(run);
    }
}

TEST(a_load_drops_the_reports_and_bad_ids_that_came_after_the_checkpoint) {
    rig *run = lab_open(.samples = 10);
    size_t size;
    void *checkpoint = lab_save(run, &size);
    const bh_batch batch = lab_batch(2, (int64_t[]){3, 99}, (float[]){5, 5});
    assert_ok(run, bh_cuda_score(run->pruner, &batch, place_stream()));
    assert_ok(run, bh_pruner_load_buffer(run->pruner, checkpoint, size, 0));
    rig_plan(run);
    assert_same(rig_score_of(run, 3), NAN);
    free(checkpoint);
    lab_close(run);
}

TEST(a_failed_plan_loses_no_report_and_keeps_the_weights) {
    rig *run = lab_open(.samples = 10,
                        .policy_source =
                            PLAN("assert(ctx.epoch == 1 or ctx.seen:count() == 10, 'too few') "
                                 "return ctx:all()"));
    rig_plan(run);
    lab_train(run, 0, 4);
    assert_plan_fails(run, "too few");
    lab_train(run, 4, 10);
    rig_plan(run);
    for (int64_t id = 0; id < 10; id++)
        assert_same(rig_score_of(run, id), loss_is_noisy(id, 1));
    lab_close(run);
}

static bh_status wait_by(int call, bh_pruner *pruner) {
    size_t size;
    switch (call) {
    case 0:
        return bh_cuda_wait(pruner);
    case 1:
        return bh_pruner_sync(pruner);
    case 2:
        return bh_pruner_save_buffer(pruner, NULL, 0, &size);
    default:
        return bh_pruner_plan(pruner, NULL);
    }
}

TEST(any_call_that_waits_reports_a_bad_id_once) {
    for (int call = 0; call < 4; call++) {
        rig *run = lab_open(.samples = 10);
        rig_plan(run);
        const bh_batch batch = lab_batch(3, (int64_t[]){10, 3, 10}, (float[]){1, 2, 3});
        assert_ok(run, bh_cuda_observe(run->pruner, &batch, NULL, place_stream()));
        rig_advance(run, 3);
        assert_refused(run, wait_by(call, run->pruner), BH_ERROR_ARGUMENT,
                       "GPU 0 left 2 samples out of earlier reports: id 10 (entry");
        rig_plan(run);
        assert_int_equal(run->plan.epoch, 2);
        assert_same(rig_score_of(run, 3), 2);
        lab_close(run);
    }
}

TEST(detaching_warns_of_a_bad_id_and_keeps_the_rest) {
    rig *run = lab_open(.samples = 10);
    const bh_batch batch = lab_batch(2, (int64_t[]){-4, 3}, (float[]){1, 2});
    assert_ok(run, bh_cuda_score(run->pruner, &batch, NULL));
    bh_cuda_detach(run->pruner);
    assert_contains(run->warnings, "id -4 (entry 0 of the batch) is out of range");
    rig_plan(run);
    assert_same(rig_score_of(run, 3), 2);
    lab_close(run);
}

TEST(what_the_host_can_see_is_refused_at_once) {
    rig *run = lab_open(.samples = 10);
    bh_pruner *pruner = run->pruner;
    bh_batch batch = lab_batch(1, (int64_t[]){0}, (float[]){1});
    bh_cuda_totals *totals = place_array(NULL, sizeof *totals, 0);
    bh_tokens tokens = BH_TOKENS_INIT;
    assert_refused(run, bh_cuda_observe(pruner, &batch, NULL, NULL), BH_ERROR_ORDER,
                   "before the first plan");
    rig_plan(run);
    assert_refused(run, bh_cuda_attach(pruner, 1), BH_ERROR_ORDER, "is on GPU 0");
    assert_refused(run, bh_cuda_observe(pruner, &batch, place_array(NULL, 4, 2), NULL),
                   BH_ERROR_ARGUMENT, "the address of the mean is no multiple of 4");
    assert_refused(run, bh_cuda_observe_tokens(pruner, &batch, &tokens, NULL, NULL),
                   BH_ERROR_ARGUMENT, "the place for the totals is NULL");
    tokens.length = -1;
    assert_refused(run, bh_cuda_observe_tokens(pruner, &batch, &tokens, totals, NULL),
                   BH_ERROR_ARGUMENT, "a length of -1");
    batch.epoch = 7;
    assert_refused(run, bh_cuda_observe(pruner, &batch, NULL, NULL), BH_ERROR_ORDER,
                   "from epoch 7");
    batch.losses = place_array(NULL, 4, 1);
    assert_refused(run, bh_cuda_score(pruner, &batch, NULL), BH_ERROR_ARGUMENT,
                   "the address of the losses");
    bh_cuda_detach(pruner);
    assert_refused(run, bh_cuda_attach(pruner, -1), BH_ERROR_ARGUMENT, "there is no GPU -1");
    assert_refused(run, bh_cuda_attach(pruner, 999), BH_ERROR_ARGUMENT, "there is no GPU 999");
    lab_close(run);
}

/* ---- Streams and graphs ---------------------------------------------------------------------- */

/* Stream s gives sample s, and a sample that all share, a row of s + 1s that several blocks split.
 */
TEST(streams_report_at_the_same_time) {
    enum {
        STREAMS = 6,
        ROW = 20000
    };
    rig *run = lab_open(.samples = 10);
    rig_plan(run);
    bh_batch batches[STREAMS];
    bh_cuda_totals *totals[STREAMS];
    void *streams[STREAMS];
    bh_tokens tokens = BH_TOKENS_INIT;
    tokens.length = ROW;
    static float losses[2 * ROW];
    for (int s = 0; s < STREAMS; s++) {
        for (size_t i = 0; i < LENGTH(losses); i++)
            losses[i] = (float)s + 1;
        batches[s] = lab_batch(2, (int64_t[]){s, 9}, losses);
        batches[s].losses = PLACE(losses);
        totals[s] = place_array(NULL, sizeof **totals, 0);
        streams[s] = place_stream();
    }
    for (int round = 0; round < 3; round++)
        for (int s = 0; s < STREAMS; s++)
            assert_ok(run, bh_cuda_observe_tokens(run->pruner, &batches[s], &tokens, totals[s],
                                                  streams[s]));
    rig_advance(run, 1);
    rig_plan(run);
    for (int s = 0; s < STREAMS; s++) {
        double sum;
        place_read(&sum, &totals[s]->weighted_sum, sizeof sum);
        assert_same(sum, (s + 1) * 2 * ROW);
        assert_same(rig_score_of(run, s), s + 1);
    }
    assert_same(rig_score_of(run, 9), STREAMS);
    lab_close(run);
}

enum {
    STEP = 50
};

/* A step of both kernels, on arrays that stay where they are. Each sample has one token. */
typedef struct captured {
    bh_batch batch;
    float *mean;
    bh_cuda_totals *totals;
    cudaStream_t stream;
    cudaGraphExec_t graph;
} captured;

static captured capture_step(rig *run) {
    captured step = {lab_plan_batch(run, 0, STEP), place_array(NULL, sizeof(float), 0),
                     place_array(NULL, sizeof(bh_cuda_totals), 0), place_stream(), NULL};
    bh_tokens tokens = BH_TOKENS_INIT;
    tokens.length = 1;
    cudaGraph_t graph;
    size_t nodes;
    assert_cuda(cudaStreamBeginCapture(step.stream, cudaStreamCaptureModeGlobal));
    assert_ok(run, bh_cuda_observe(run->pruner, &step.batch, step.mean, step.stream));
    assert_ok(run,
              bh_cuda_observe_tokens(run->pruner, &step.batch, &tokens, step.totals, step.stream));
    assert_cuda(cudaStreamEndCapture(step.stream, &graph));
    assert_cuda(cudaGraphGetNodes(graph, NULL, &nodes));
    assert_int_equal(nodes, 2);
    assert_cuda(cudaGraphInstantiate(&step.graph, graph, 0));
    assert_cuda(cudaGraphDestroy(graph));
    return step;
}

static void replay_steps(rig *run, const captured *step, int64_t end) {
    for (int64_t first = 0; first < end; first += STEP) {
        float losses[STEP];
        double expected = 0;
        for (int64_t i = 0; i < STEP; i++) {
            losses[i] = loss_is_noisy(run->ids[first + i], run->plan.epoch);
            expected += (double)run->weights[first + i] * losses[i];
        }
        place_write((void *)step->batch.ids, run->ids + first, STEP * sizeof(int64_t));
        place_write((void *)step->batch.losses, losses, sizeof losses);
        assert_cuda(cudaGraphLaunch(step->graph, step->stream));
        float mean;
        double sum;
        place_read(&mean, step->mean, sizeof mean);
        place_read(&sum, &step->totals->weighted_sum, sizeof sum);
        assert_near(mean, expected / STEP, 1e-7 * expected / STEP);
        assert_near(sum, expected, 1e-12 * expected);
        rig_advance(run, STEP);
    }
}

TEST(one_graph_serves_every_epoch_weight_form_and_load) {
    const bh_config config =
        CONFIG(.samples = 400, .epochs = 5, .step_size = STEP,
               .policy_source =
                   PLAN("if ctx.epoch % 3 == 1 then return ctx:all() end "
                        "local plan = ctx:all():thin(ctx.score:lt(ctx.score:mean()), 0.5) "
                        "return ctx.epoch == 3 and plan:weigh(ctx.score + 1) or plan"));
    rig *run = lab_attach(rig_open_config(config));
    rig *reference = rig_open_config(config);
    lab_plan_alike(run, reference);
    const captured step = capture_step(run);
    do {
        replay_steps(run, &step, STEP);
        size_t size;
        void *checkpoint = lab_save(run, &size);
        rig_plan(run);
        assert_ok(run, bh_pruner_load_buffer(run->pruner, checkpoint, size, 0));
        free(checkpoint);
        rig_plan(run);
        replay_steps(run, &step, run->plan.count);
        rig_train(reference, loss_is_noisy);
    } while (lab_plan_alike(run, reference));

    assert_cuda(cudaGraphLaunch(step.graph, step.stream));
    assert_refused(run, bh_cuda_wait(run->pruner), BH_ERROR_ARGUMENT, "while there was no plan");
    assert_cuda(cudaGraphExecDestroy(step.graph));
    rig_close(reference);
    lab_close(run);
}

int main(void) {
    place_announce();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(device_and_host_reports_give_the_same_plans),
        cmocka_unit_test(the_mean_is_a_float_unless_the_losses_are_doubles),
        cmocka_unit_test(a_pruner_can_come_to_the_device_and_leave_it_within_an_epoch),
        cmocka_unit_test(a_sample_reported_on_both_sides_keeps_the_larger_loss),
        cmocka_unit_test(more_samples_than_pinned_memory_holds_at_once),
        cmocka_unit_test(a_checkpoint_holds_the_reports_that_are_under_way),
        cmocka_unit_test(a_load_drops_the_reports_and_bad_ids_that_came_after_the_checkpoint),
        cmocka_unit_test(a_failed_plan_loses_no_report_and_keeps_the_weights),
        cmocka_unit_test(any_call_that_waits_reports_a_bad_id_once),
        cmocka_unit_test(detaching_warns_of_a_bad_id_and_keeps_the_rest),
        cmocka_unit_test(what_the_host_can_see_is_refused_at_once),
        cmocka_unit_test(streams_report_at_the_same_time),
        cmocka_unit_test(one_graph_serves_every_epoch_weight_form_and_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
