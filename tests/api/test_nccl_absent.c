/* What a host is told where NCCL cannot be used. */
#include "billhook/cuda.h"
#include "gpu/nccl_library.h"
#include "support/check.h"

TEST(a_missing_or_wrong_library_comes_with_advice) {
    bh_nccl_library nccl;
    bh_error error;
    assert_int_equal(bh_nccl_load(&nccl, "libnccl-missing.so.2", &error), BH_ERROR_DEVICE);
    assert_contains(error.message, "cannot load NCCL: libnccl-missing.so.2");
    assert_contains(error.message, "LD_LIBRARY_PATH");
    assert_int_equal(bh_nccl_load(&nccl, "libm.so.6", &error), BH_ERROR_DEVICE);
    assert_contains(error.message, "libm.so.6 lacks ncclGetVersion");
}

TEST(so_does_a_missing_gpu_or_toolkit) {
    if (bh_cuda_devices(NULL, NULL) == BH_OK)
        skip();
    bh_nccl_id id = {{0}};
    bh_error error;
    bh_transport *transport = &(bh_transport){0};
    assert_int_equal(bh_nccl_open(&id, 0, 1, 0, 1, &transport, &error), BH_ERROR_DEVICE);
    assert_null(transport);
    bh_nccl_close(transport);
    assert_int_equal(bh_nccl_new_id(&id, &error), BH_ERROR_DEVICE);
#ifdef BH_HAVE_CUDA
    assert_contains(error.message, "no GPU here");
#else
    assert_contains(error.message, "built without CUDA");
    assert_int_equal(bh_nccl_version(NULL, NULL), BH_ERROR_DEVICE);
    assert_int_equal(bh_nccl_borrow(&id, &transport, NULL), BH_ERROR_DEVICE);
#endif
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_missing_or_wrong_library_comes_with_advice),
        cmocka_unit_test(so_does_a_missing_gpu_or_toolkit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
