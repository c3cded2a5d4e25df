/* billhook/cuda.h where there is no GPU to use, in a build with the toolkit or without. */
#include <stdlib.h>

#include "billhook/cuda.h"
#include "support/rig.h"

TEST(attaching_says_that_there_is_no_gpu_and_the_pruner_goes_on) {
    int32_t count = -1;
    bh_error error;
    assert_int_equal(bh_cuda_devices(&count, &error), BH_ERROR_DEVICE);
    assert_int_equal(count, 0);
    assert_contains(error.message, "no GPU here: ");
    assert_int_equal(bh_cuda_devices(NULL, NULL), BH_ERROR_DEVICE);
    bh_error masking;
    assert_int_equal(bh_cuda_apply_mask(0, NULL, BH_FLOAT32, 0, NULL, 0, NULL, &masking),
                     BH_ERROR_DEVICE);
    assert_string_equal(masking.message, error.message);

    rig *run = rig_open(.samples = 10);
    assert_refused(run, bh_cuda_attach(run->pruner, 0), BH_ERROR_DEVICE, error.message);
    assert_true(rig_epoch(run, loss_is_id));
    assert_int_equal(rig_stats(run).device_bytes + rig_stats(run).pinned_bytes, 0);
    rig_close(run);
}

TEST(a_pruner_that_is_not_attached_takes_no_device_reports) {
    rig *run = rig_open(.samples = 10);
    rig_plan(run);
    const bh_batch batch = BH_BATCH_INIT;
    const bh_tokens tokens = BH_TOKENS_INIT;
    static bh_cuda_totals totals;
    const char *hint = "attach the pruner to it first";
    assert_refused(run, bh_cuda_observe(run->pruner, &batch, NULL, NULL), BH_ERROR_ORDER, hint);
    assert_refused(run, bh_cuda_score(run->pruner, &batch, NULL), BH_ERROR_ORDER, hint);
    assert_refused(run, bh_cuda_observe_tokens(run->pruner, &batch, &tokens, &totals, NULL),
                   BH_ERROR_ORDER, hint);
    assert_ok(run, bh_cuda_wait(run->pruner));
    bh_cuda_detach(run->pruner);
    assert_int_equal(run->warning_count, 0);
    rig_close(run);
}

int main(void) {
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attaching_says_that_there_is_no_gpu_and_the_pruner_goes_on),
        cmocka_unit_test(a_pruner_that_is_not_attached_takes_no_device_reports),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
