/* The NCCL transport between ranks. ON_GPU they are processes, one for each GPU, with the real
 * NCCL. ON_EMULATED they are threads, with its stand-in.
 *
 * With one rank NCCL turns a collective into a copy and launches no kernel, which shows nothing of
 * exchanges, deadlines or aborts. So ON_GPU that is a test apart, with the argument --one-rank. */
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cuda_runtime_api.h>

#include "billhook/cuda.h"
#include "gpu/nccl_library.h"
#include "support/contract.h"

#define REQUIRE_CUDA(call) REQUIRE((call) == cudaSuccess)

enum {
    SKIPPED = 77,
    LONG_ARRAY = (1 << 20) + 3 /* more than one piece */
};

/* Shared by all ranks. */
static struct meeting {
    int32_t ranks;
    int32_t devices;
    pthread_barrier_t barrier;
    bh_nccl_id id;
} * meeting;

static _Thread_local int32_t rank;
static _Thread_local int32_t device;
static _Thread_local bh_error error;

static void meet(void) {
    pthread_barrier_wait(&meeting->barrier);
}

static bh_nccl_id share_id(void) {
    meet();
    if (rank == 0)
        REQUIRE_OK(bh_nccl_new_id(&meeting->id, &error), &error);
    meet();
    return meeting->id;
}

static bh_transport *open_own(void) {
    const bh_nccl_id id = share_id();
    bh_transport *transport = NULL;
    REQUIRE_OK(bh_nccl_open(&id, rank, meeting->ranks, device, PATIENCE, &transport, &error),
               &error);
    return transport;
}

/* ---- What each rank does --------------------------------------------------------------------- */

static void require_arrays_pair(const bh_transport *transport, bool on_device) {
    const size_t bytes = LONG_ARRAY * sizeof(float);
    float *values = malloc(bytes);
    void *mirror = NULL;
    REQUIRE(values != NULL);
    fill_for_reduction(values, LONG_ARRAY, rank);
    REQUIRE_CUDA(cudaMalloc(&mirror, bytes));
    REQUIRE_CUDA(cudaMemcpy(mirror, values, bytes, cudaMemcpyHostToDevice));
    REQUIRE_CUDA(cudaDeviceSynchronize());
    if (on_device) {
        REQUIRE_OK(
            transport->reduce_max_device(transport->user, mirror, LONG_ARRAY, PATIENCE, &error),
            &error);
        REQUIRE_CUDA(cudaMemcpy(values, mirror, bytes, cudaMemcpyDeviceToHost));
    } else {
        REQUIRE_OK(transport->reduce_max(transport->user, values, LONG_ARRAY, PATIENCE, &error),
                   &error);
    }
    require_reduced(values, LONG_ARRAY, meeting->ranks);
    REQUIRE_CUDA(cudaFree(mirror));
    free(values);
}

typedef struct report {
    int64_t id;
    float loss;
} report;

static void score(bh_pruner *pruner, report own, report *on_device) {
    const report *place = on_device ? on_device : &own;
    const bh_batch batch = {
        .size = sizeof batch, .count = 1, .ids = &place->id, .losses = &place->loss};
    if (on_device) {
        REQUIRE_CUDA(cudaMemcpy(on_device, &own, sizeof own, cudaMemcpyHostToDevice));
        REQUIRE_OK(bh_cuda_score(pruner, &batch, NULL), bh_pruner_error(pruner));
    } else {
        REQUIRE_OK(bh_pruner_score(pruner, &batch), bh_pruner_error(pruner));
    }
}

/* Rank r reports sample 2r on the host, and 2r + 1 on its GPU, unless it is rank 1. */
static void require_reports_merge(const bh_transport *transport) {
    bh_config config = BH_CONFIG_INIT;
    config.samples = 2 * (int64_t)meeting->ranks;
    config.epochs = 1;
    config.policy = "full";
    config.transport = transport;
    bh_pruner *pruner = NULL;
    void *on_device = NULL;
    REQUIRE_OK(bh_pruner_open(&config, &pruner, &error), &error);
    if (rank != 1) {
        REQUIRE_OK(bh_cuda_attach(pruner, device), bh_pruner_error(pruner));
        REQUIRE_CUDA(cudaMalloc(&on_device, sizeof(report)));
    }
    const int64_t first = 2 * (int64_t)rank;
    score(pruner, (report){first, (float)first}, NULL);
    score(pruner, (report){first + 1, (float)(first + 1)}, on_device);
    REQUIRE_OK(bh_pruner_plan(pruner, NULL), bh_pruner_error(pruner));
    for (int64_t id = 0; id < config.samples; id++) {
        float merged = NAN;
        REQUIRE(bh_pruner_scores(pruner, id, 1, &merged) == BH_OK && merged == (float)id);
    }
    bh_pruner_close(pruner);
    REQUIRE_CUDA(cudaFree(on_device));
}

static void with_its_own_communicator(void) {
    bh_transport *transport = open_own();
    require_contract(transport);
    require_arrays_pair(transport, true);
    require_arrays_pair(transport, rank % 2 == 0);
    require_same_plans(transport);
    require_reports_merge(transport);
    bh_nccl_close(transport);
}

static void with_the_hosts_communicator(void) {
    bh_nccl_library nccl;
    bh_nccl_comm comm = NULL;
    REQUIRE_OK(bh_nccl_load(&nccl, BH_NCCL_FILE, &error), &error);
    REQUIRE(nccl.CommInitRankConfig(&comm, meeting->ranks, share_id(), rank, NULL) ==
            BH_NCCL_SUCCESS);
    for (int round = 0; round < 2; round++) { /* closing leaves it usable */
        bh_transport *transport = NULL;
        REQUIRE_OK(bh_nccl_borrow(comm, &transport, &error), &error);
        REQUIRE(transport->rank == rank && transport->ranks == meeting->ranks);
        require_reports_merge(transport);
        bh_nccl_close(transport);
    }
    REQUIRE(nccl.CommDestroy(comm) == BH_NCCL_SUCCESS);
}

/* The last rank comes only when the others have given up. Their GPUs must be free again. */
static void with_a_stuck_rank(void) {
    bh_transport *transport = open_own();
    float value = (float)rank;
    REQUIRE_OK(transport->reduce_max(transport->user, &value, 1, PATIENCE, &error), &error);
    const bool stuck = rank == meeting->ranks - 1;
    if (stuck)
        meet();
    value = -1;
    const bh_status status = transport->reduce_max(transport->user, &value, 1, 0.5, &error);
    REQUIRE(stuck || (status == BH_ERROR_TRANSPORT && value == -1));
    REQUIRE_CUDA(cudaDeviceSynchronize());
    if (!stuck)
        meet();
    bh_nccl_close(transport);
}

static void *be_rank(void *number) {
    rank = (int32_t)(intptr_t)number;
    device = rank % meeting->devices;
    REQUIRE_CUDA(cudaSetDevice(device));
    with_its_own_communicator();
    with_the_hosts_communicator();
    if (meeting->ranks > 1)
        with_a_stuck_rank();
    return NULL;
}

/* ---- Starting them --------------------------------------------------------------------------- */

static void share_meeting(void) {
    meeting =
        mmap(NULL, sizeof *meeting, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(meeting != MAP_FAILED);
}

static void expect_ranks(int32_t ranks) {
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    REQUIRE(pthread_barrier_init(&meeting->barrier, &shared, (unsigned)ranks) == 0);
    meeting->ranks = ranks;
}

#ifdef ON_GPU
#include <sys/prctl.h>

/* A process that has started CUDA cannot fork ranks, so even counting is left to a child. */
static void *count_gpus(void *unused) {
    if (bh_cuda_devices(&meeting->devices, &error) == BH_OK &&
        bh_nccl_version(NULL, &error) == BH_OK)
        return unused;
    printf("skipped: %s\n", error.message);
    exit(SKIPPED);
}

/* Returns the status of the first child that fails, whose fellows then die with this process. */
static int run_processes(int32_t count, void *(*work)(void *)) {
    fflush(stdout);
    for (intptr_t i = 0; i < count; i++) {
        const pid_t child = fork();
        REQUIRE(child >= 0);
        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            work((void *)i);
            exit(EXIT_SUCCESS);
        }
    }
    for (int status; wait(&status) > 0;)
        if (status != 0)
            return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    const bool one_rank = argc == 2 && strcmp(argv[1], "--one-rank") == 0;
    REQUIRE(argc == 1 || one_rank);
    share_meeting();
    const int status = run_processes(1, count_gpus);
    if (status != EXIT_SUCCESS)
        return status;
    if (!one_rank && meeting->devices < 2) {
        puts("skipped: exchanges, deadlines and aborts need two GPUs");
        return SKIPPED;
    }
    expect_ranks(one_rank ? 1 : meeting->devices);
    printf("Running with the real NCCL and %d rank(s)\n", meeting->ranks);
    return run_processes(meeting->ranks, be_rank);
}

#else
#include "gpu/emulator/emulator.h"
#include "nccl/stand_in.h"

int main(void) {
    puts("Running on the emulator and NCCL's stand-in, not on a GPU");
    stand_in.gpu = (stand_in_gpu){cudaGetDevice, cudaMemcpyAsync, emulator_hold};
    share_meeting();
    meeting->devices = EMULATED_DEVICES;
    for (int32_t ranks = 1; ranks <= 3; ranks += 2) {
        pthread_t threads[3];
        expect_ranks(ranks);
        for (intptr_t i = 0; i < ranks; i++)
            REQUIRE(pthread_create(&threads[i], NULL, be_rank, (void *)i) == 0);
        for (int32_t i = 0; i < ranks; i++)
            pthread_join(threads[i], NULL);
        pthread_barrier_destroy(&meeting->barrier);
    }
    /* Of three ranks, each has had to abort once. */
    REQUIRE(stand_in.aborted == 3 && stand_in.destroyed == 2 * (1 + 3));
    REQUIRE(emulator_count().device_bytes == 0 && emulator_count().pinned_bytes == 0);
    return EXIT_SUCCESS;
}
#endif
