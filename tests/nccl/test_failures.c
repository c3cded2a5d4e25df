/* The NCCL transport's deadlines, aborts and errors, against the stand-in on the emulator. */
#include "billhook/nccl.h"
#include "gpu/emulator/emulator.h"
#include "nccl/stand_in.h"
#include "support/check.h"

#include <string.h>

#define SOON 0.05 /* seconds, for a wait that can never end well */

static bh_error error;

#define assert_fails(call, expected, fragment)    \
    do {                                          \
        assert_int_equal(call, expected);         \
        assert_int_equal(error.status, expected); \
        assert_contains(error.message, fragment); \
    } while (0)

static int reset(void **state) {
    (void)state;
    stand_in = (stand_in_state){.gpu = {cudaGetDevice, cudaMemcpyAsync, emulator_hold}};
    emulator_leave_context();
    return 0;
}

static bh_nccl_id new_id(void) {
    bh_nccl_id id;
    assert_int_equal(bh_nccl_new_id(&id, &error), BH_OK);
    return id;
}

static ncclComm_t join(bh_nccl_id id, int rank) {
    ncclUniqueId theirs;
    memcpy(&theirs, &id, sizeof theirs);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    ncclComm_t comm = NULL;
    assert_int_equal(ncclCommInitRankConfig(&comm, 2, theirs, rank, &config), ncclInProgress);
    return comm;
}

/* Rank 0 of two, on GPU 1. The other has joined, and does no more. */
static bh_transport *open_beside_a_stuck_rank(void) {
    const bh_nccl_id id = new_id();
    join(id, 1);
    bh_transport *transport = NULL;
    assert_int_equal(bh_nccl_open(&id, 0, 2, 1, SOON, &transport, &error), BH_OK);
    return transport;
}

static bh_status reduce(const bh_transport *transport, double seconds) {
    float value = 1;
    const bh_status status = transport->reduce_max(transport->user, &value, 1, seconds, &error);
    assert_same(value, 1);
    return status;
}

static void close_and_check(bh_transport *transport, int aborted, int destroyed) {
    bh_nccl_close(transport);
    assert_int_equal(stand_in.aborted, aborted);
    assert_int_equal(stand_in.destroyed, destroyed);
    assert_int_equal(emulator_count().device_bytes, 0);
    assert_int_equal(emulator_count().pinned_bytes, 0);
}

/* ---- Its own communicator -------------------------------------------------------------------- */

TEST(it_is_non_blocking_and_leaves_the_hosts_context_alone) {
    const bh_nccl_id id = new_id();
    bh_transport *transport = NULL;
    assert_int_equal(bh_nccl_open(&id, 0, 1, 1, INFINITY, &transport, &error), BH_OK);
    assert_int_equal(stand_in.non_blocking, 1);
    assert_int_equal(reduce(transport, INFINITY), BH_OK);
    assert_int_equal(stand_in.all_reduces, 1);
    assert_int_equal(emulator_count().unpinned_copies, 2); /* the stand-in's own */
    close_and_check(transport, 0, 1);
    assert_int_equal(emulator_current_device(), -1);
    assert_false(emulator_count().has_context[0]);
}

TEST(a_rank_that_never_joins_is_given_up) {
    const bh_nccl_id id = new_id();
    bh_transport *transport = NULL;
    assert_fails(bh_nccl_open(&id, 0, 2, 0, SOON, &transport, &error), BH_ERROR_TRANSPORT,
                 "no answer over NCCL within 0.05 s");
    assert_null(transport);
    close_and_check(NULL, 1, 0);
}

TEST(an_overdue_collective_is_aborted_once) {
    bh_transport *transport = open_beside_a_stuck_rank();
    assert_fails(reduce(transport, SOON), BH_ERROR_TRANSPORT, "no answer over NCCL");
    assert_int_equal(stand_in.aborted, 1);
    assert_fails(reduce(transport, INFINITY), BH_ERROR_TRANSPORT, "an earlier exchange");
    close_and_check(transport, 1, 0);
}

TEST(so_is_one_that_never_reaches_the_stream) {
    bh_transport *transport = open_beside_a_stuck_rank();
    stand_in.never_launches = true;
    assert_fails(reduce(transport, SOON), BH_ERROR_TRANSPORT, "no answer over NCCL");
    close_and_check(transport, 1, 0);
}

TEST(so_is_leaving_without_the_others) {
    close_and_check(open_beside_a_stuck_rank(), 1, 0);
}

TEST(an_error_of_nccl_does_not_wait_for_the_deadline) {
    bh_transport *transport = open_beside_a_stuck_rank();
    stand_in.async_error = ncclRemoteError;
    assert_fails(reduce(transport, INFINITY), BH_ERROR_TRANSPORT,
                 "while exchanging: remote error (error 6): from the stand-in");
    close_and_check(transport, 1, 0);

    transport = open_beside_a_stuck_rank();
    stand_in.refusal = ncclSystemError;
    assert_fails(reduce(transport, INFINITY), BH_ERROR_TRANSPORT, "while starting an exchange");
    close_and_check(transport, 2, 0);

    const bh_nccl_id id = new_id();
    assert_fails(bh_nccl_open(&id, 0, 1, 0, INFINITY, &transport, &error), BH_ERROR_TRANSPORT,
                 "while joining the other ranks");
    close_and_check(transport, 2, 0);
}

static void check_device_array_survives(int device, const char *fragment) {
    bh_transport *transport = open_beside_a_stuck_rank();
    float value = 3;
    void *array = NULL;
    assert_int_equal(cudaSetDevice(device), cudaSuccess);
    assert_int_equal(cudaMalloc(&array, sizeof value), cudaSuccess);
    assert_int_equal(cudaMemcpy(array, &value, sizeof value, cudaMemcpyHostToDevice), cudaSuccess);
    assert_fails(transport->reduce_max_device(transport->user, array, 1, SOON, &error),
                 BH_ERROR_TRANSPORT, fragment);
    assert_int_equal(emulator_current_device(), device);
    assert_int_equal(cudaMemcpy(&value, array, sizeof value, cudaMemcpyDeviceToHost), cudaSuccess);
    assert_same(value, 3);
    cudaFree(array);
    close_and_check(transport, 1, 0);
}

TEST(an_abort_leaves_no_junk_in_the_losses) {
    check_device_array_survives(1, "no answer over NCCL");
}

TEST(losses_on_another_gpu_are_refused) {
    check_device_array_survives(0, "the losses are not on GPU 1");
}

TEST(any_call_to_cuda_may_fail) {
    int failures = 0;
    for (long calls = 0;; calls++) {
        const bh_nccl_id id = new_id();
        bh_transport *transport = NULL;
        emulator_fail_after(calls, cudaErrorUnknown, true);
        bh_status status = bh_nccl_open(&id, 0, 1, 0, INFINITY, &transport, &error);
        if (status == BH_OK)
            status = reduce(transport, INFINITY);
        const bool struck = emulator_recover();
        assert_int_equal(status != BH_OK, struck);
        const int ended = stand_in.aborted + stand_in.destroyed;
        close_and_check(transport, stand_in.aborted,
                        stand_in.destroyed + stand_in.non_blocking - ended);
        if (!struck)
            break;
        assert_contains(error.message, "an emulated error");
        failures++;
    }
    assert_true(failures > 10);
}

TEST(bad_arguments_and_an_old_library_are_refused) {
    const bh_nccl_id id = new_id();
    bh_transport *out = NULL;
    assert_fails(bh_nccl_new_id(NULL, &error), BH_ERROR_ARGUMENT, "is NULL");
    assert_fails(bh_nccl_open(NULL, 0, 1, 0, 1, &out, &error), BH_ERROR_ARGUMENT, "id is NULL");
    assert_fails(bh_nccl_open(&id, 0, 1, 0, 1, NULL, &error), BH_ERROR_ARGUMENT, "is NULL");
    assert_fails(bh_nccl_open(&id, 2, 2, 0, 1, &out, &error), BH_ERROR_ARGUMENT, "rank 2 of 2");
    assert_fails(bh_nccl_open(&id, 0, 1, 2, 1, &out, &error), BH_ERROR_ARGUMENT, "no GPU 2");
    assert_fails(bh_nccl_open(&id, 0, 1, 0, 0, &out, &error), BH_ERROR_ARGUMENT, "above 0");
    assert_fails(bh_nccl_borrow(NULL, &out, &error), BH_ERROR_ARGUMENT, "communicator is NULL");
    assert_int_equal(bh_nccl_borrow(NULL, &out, NULL), BH_ERROR_ARGUMENT);
    stand_in.version = 21205;
    assert_fails(bh_nccl_version(NULL, &error), BH_ERROR_DEVICE, "21205: billhook needs NCCL 2.14");
}

/* ---- The host's communicator ----------------------------------------------------------------- */

static bh_transport *borrow_beside_a_stuck_rank(ncclComm_t *comm) {
    const bh_nccl_id id = new_id();
    bh_transport *transport = NULL;
    *comm = join(id, 1);
    assert_fails(bh_nccl_borrow(*comm, &transport, &error), BH_ERROR_ARGUMENT, "in progress");
    join(id, 0);
    assert_int_equal(bh_nccl_borrow(*comm, &transport, &error), BH_OK);
    assert_int_equal(transport->rank, 1);
    return transport;
}

TEST(the_hosts_is_not_destroyed) {
    ncclComm_t comm = NULL;
    close_and_check(borrow_beside_a_stuck_rank(&comm), 0, 0);
}

/* Last, since it leaves memory on the device. */
TEST(nor_aborted_so_the_memory_of_its_kernel_is_kept) {
    ncclComm_t comm = NULL;
    bh_transport *transport = borrow_beside_a_stuck_rank(&comm);
    assert_fails(reduce(transport, SOON), BH_ERROR_TRANSPORT, "no answer over NCCL");
    bh_nccl_close(transport);
    assert_int_equal(stand_in.aborted + stand_in.destroyed, 0);
    assert_int_not_equal(emulator_count().device_bytes, 0);
    ncclCommAbort(comm); /* which writes there */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(it_is_non_blocking_and_leaves_the_hosts_context_alone, reset),
        cmocka_unit_test_setup(a_rank_that_never_joins_is_given_up, reset),
        cmocka_unit_test_setup(an_overdue_collective_is_aborted_once, reset),
        cmocka_unit_test_setup(so_is_one_that_never_reaches_the_stream, reset),
        cmocka_unit_test_setup(so_is_leaving_without_the_others, reset),
        cmocka_unit_test_setup(an_error_of_nccl_does_not_wait_for_the_deadline, reset),
        cmocka_unit_test_setup(an_abort_leaves_no_junk_in_the_losses, reset),
        cmocka_unit_test_setup(losses_on_another_gpu_are_refused, reset),
        cmocka_unit_test_setup(any_call_to_cuda_may_fail, reset),
        cmocka_unit_test_setup(bad_arguments_and_an_old_library_are_refused, reset),
        cmocka_unit_test_setup(the_hosts_is_not_destroyed, reset),
        cmocka_unit_test_setup(nor_aborted_so_the_memory_of_its_kernel_is_kept, reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
