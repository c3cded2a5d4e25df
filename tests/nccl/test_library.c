/* What billhook declares of NCCL, against the real header and the real library. No GPU is needed.
 */
#include <nccl.h>

#include "gpu/nccl_library.h"
#include "support/check.h"

#define SAME_FIELD(ours, theirs) (offsetof(bh_nccl_config, ours) == offsetof(ncclConfig_t, theirs))

TEST(the_declarations_match_the_header) {
    const ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    assert_int_equal(BH_NCCL_MAGIC, config.magic);
    assert_true(SAME_FIELD(size, size) && SAME_FIELD(magic, magic) && SAME_FIELD(version, version));
    assert_true(SAME_FIELD(blocking, blocking));
    assert_int_equal(sizeof(bh_nccl_id), sizeof(ncclUniqueId));
    assert_int_equal(sizeof(int), sizeof(ncclResult_t));
    assert_int_equal(BH_NCCL_OLDEST, NCCL_VERSION(2, 14, 0));
    assert_int_equal(BH_NCCL_SUCCESS, ncclSuccess);
    assert_int_equal(BH_NCCL_IN_PROGRESS, ncclInProgress);
    assert_int_equal(BH_NCCL_MAX, ncclMax);
    assert_int_equal(BH_NCCL_UINT8, ncclUint8);
    assert_int_equal(BH_NCCL_FLOAT32, ncclFloat32);
}

TEST(the_real_library_loads_and_has_every_function) {
    bh_nccl_library nccl;
    bh_error error;
    assert_int_equal(bh_nccl_find_loaded(&nccl, BH_NCCL_FILE, &error), BH_ERROR_DEVICE);
    assert_contains(error.message, "has not loaded libnccl.so.2");

    /* From any folder, as PyTorch loads its copy; that is then the one that billhook finds. */
    if (bh_nccl_load(&nccl, REAL_NCCL, &error) != BH_OK)
        fail_msg("%s", error.message);
    assert_contains(nccl.GetErrorString(BH_NCCL_IN_PROGRESS), "in progress");
    bh_nccl_library found;
    assert_int_equal(bh_nccl_find_loaded(&found, BH_NCCL_FILE, &error), BH_OK);
    assert_true(found.AllReduce == nccl.AllReduce);
    int32_t version = 0;
    assert_int_equal(bh_nccl_version(&version, &error), BH_OK);
    assert_int_equal(version, nccl.version);
    print_message("%s has the version code %d\n", REAL_NCCL, version);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_declarations_match_the_header),
        cmocka_unit_test(the_real_library_loads_and_has_every_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
