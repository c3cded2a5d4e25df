#include "nccl/stand_in.h"

#include <math.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_RANKS = 8,
    MOST_CLIQUES = 256,
    POLLS_TO_LAUNCH = 2,
    JUNK = 0x7e /* as a float, huge but finite */
};

typedef struct collective {
    enum {
        ALL_REDUCE = 1,
        ALL_GATHER,
        BROADCAST
    } kind;
    const void *source;
    void *target;
    size_t bytes;
    int root;
    cudaStream_t stream;
    char *sent; /* a copy of the source, once launched */
} collective;

struct ncclComm {
    struct clique *clique;
    int rank;
    int device;
    bool blocking;
    bool ended;
    enum {
        JOINING,
        READY,
        LAUNCHING,
        FINALIZING
    } phase;
    int polls;
    collective pending;
};

/* Communicators are never freed, so that a use after their end is caught. */
static struct clique {
    int ranks;
    int joined;
    int leaving;
    struct ncclComm members[MOST_RANKS];
} cliques[MOST_CLIQUES];
static int clique_count;

stand_in_state stand_in;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t joined = PTHREAD_COND_INITIALIZER;

static void unlock(pthread_mutex_t **held) {
    pthread_mutex_unlock(*held);
}

#define LOCK()                 \
    pthread_mutex_lock(&lock); \
    __attribute__((cleanup(unlock), unused)) pthread_mutex_t *held = &lock

#define ENTER(comm) \
    LOCK();         \
    insist(!(comm)->ended, "a communicator was used after its end")

static void insist(bool lawful, const char *complaint) {
    if (lawful)
        return;
    fprintf(stderr, "NCCL's stand-in: %s\n", complaint);
    abort();
}

static int current_device(void) {
    int device = -1;
    stand_in.gpu.current_device(&device);
    return device;
}

/* ---- Collectives ----------------------------------------------------------------------------- */

static char *allocate(size_t bytes) {
    char *block = malloc(bytes);
    insist(block, "out of memory");
    return block;
}

static size_t result_bytes(const struct ncclComm *comm) {
    return comm->pending.bytes *
           (comm->pending.kind == ALL_GATHER ? (size_t)comm->clique->ranks : 1);
}

static void deliver(ncclComm_t comm, const char *result) {
    collective *job = &comm->pending;
    stand_in.gpu.hold(job->stream, false);
    insist(stand_in.gpu.copy(job->target, result, result_bytes(comm), cudaMemcpyHostToDevice,
                             job->stream) != cudaErrorInvalidValue,
           "the target is not on the stream's device");
    free(job->sent);
    *job = (collective){0};
}

static void combine(char *result, const collective *job, int rank) {
    if (job->kind == ALL_GATHER)
        memcpy(result + (size_t)rank * job->bytes, job->sent, job->bytes);
    else if (rank == (job->kind == BROADCAST ? job->root : 0))
        memcpy(result, job->sent, job->bytes);
    else if (job->kind == ALL_REDUCE)
        for (size_t i = 0; i < job->bytes / sizeof(float); i++)
            ((float *)result)[i] = fmaxf(((float *)result)[i], ((float *)job->sent)[i]);
}

static void complete_if_all_wait(struct clique *clique) {
    const collective *first = &clique->members[0].pending;
    for (int rank = 0; rank < clique->ranks; rank++)
        if (!clique->members[rank].pending.sent)
            return;
    char *result = allocate(result_bytes(clique->members));
    for (int rank = 0; rank < clique->ranks; rank++) {
        const collective *job = &clique->members[rank].pending;
        insist(job->kind == first->kind && job->bytes == first->bytes && job->root == first->root,
               "the ranks' collectives do not pair");
        combine(result, job, rank);
    }
    for (int rank = 0; rank < clique->ranks; rank++)
        deliver(&clique->members[rank], result);
    free(result);
}

static void launch(ncclComm_t comm) {
    collective *job = &comm->pending;
    job->sent = allocate(job->bytes);
    insist(stand_in.gpu.copy(job->sent, job->source, job->bytes, cudaMemcpyDeviceToHost,
                             job->stream) != cudaErrorInvalidValue,
           "the source is not on the stream's device");
    stand_in.gpu.hold(job->stream, true);
    comm->phase = READY;
    complete_if_all_wait(comm->clique);
}

static ncclResult_t enqueue(ncclComm_t comm, collective job) {
    ENTER(comm);
    insist(comm->phase == READY && !comm->pending.kind, "the previous call is still in progress");
    insist(job.stream, "the default stream would wait for all of the host's work");
    if (stand_in.refusal != ncclSuccess)
        return stand_in.refusal;
    stand_in.all_reduces += job.kind == ALL_REDUCE;
    comm->pending = job;
    comm->phase = LAUNCHING;
    comm->polls = 0;
    if (comm->blocking)
        launch(comm);
    return comm->blocking ? ncclSuccess : ncclInProgress;
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream) {
    insist(datatype == ncclFloat32 && op == ncclMax, "only the maximum of floats is implemented");
    return enqueue(
        comm, (collective){ALL_REDUCE, sendbuff, recvbuff, count * sizeof(float), 0, stream, NULL});
}

ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount,
                           ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream) {
    insist(datatype == ncclUint8, "only bytes are implemented");
    const size_t offset = (uintptr_t)sendbuff - (uintptr_t)recvbuff;
    insist(offset >= sendcount * (size_t)comm->clique->ranks ||
               offset == sendcount * (size_t)comm->rank,
           "in place, the source must be this rank's part of the target");
    return enqueue(comm, (collective){ALL_GATHER, sendbuff, recvbuff, sendcount, 0, stream, NULL});
}

ncclResult_t ncclBroadcast(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm,
                           cudaStream_t stream) {
    insist(datatype == ncclUint8, "only bytes are implemented");
    return enqueue(comm, (collective){BROADCAST, sendbuff, recvbuff, count, root, stream, NULL});
}

/* ---- Communicators --------------------------------------------------------------------------- */

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId) {
    LOCK();
    insist(clique_count < MOST_CLIQUES, "too many ids");
    memset(uniqueId, clique_count++, sizeof *uniqueId);
    return ncclSuccess;
}

static bool asks_for_blocking(const ncclConfig_t *given) {
    const ncclConfig_t defaults = NCCL_CONFIG_INITIALIZER;
    ncclConfig_t config = defaults;
    if (given)
        memcpy(&config, given, given->size < sizeof config ? given->size : sizeof config);
    insist(config.magic == defaults.magic && config.version >= NCCL_VERSION(2, 14, 0) &&
               config.cgaClusterSize == defaults.cgaClusterSize,
           "the config was not initialised");
    return config.blocking != 0;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank,
                                    ncclConfig_t *config) {
    LOCK();
    if (stand_in.refusal != ncclSuccess)
        return stand_in.refusal;
    const int index = (unsigned char)commId.internal[0];
    insist(index < clique_count && commId.internal[sizeof commId - 1] == commId.internal[0],
           "the id is not one that was made");
    struct clique *clique = &cliques[index];
    insist(nranks <= MOST_RANKS && rank >= 0 && rank < nranks && !clique->members[rank].clique,
           "the rank is out of range, or taken");
    clique->ranks = nranks;
    clique->joined++;
    *comm = &clique->members[rank];
    **comm = (struct ncclComm){.clique = clique,
                               .rank = rank,
                               .device = current_device(),
                               .blocking = asks_for_blocking(config)};
    pthread_cond_broadcast(&joined);
    if (!(*comm)->blocking) {
        stand_in.non_blocking++;
        return ncclInProgress;
    }
    while (clique->joined < nranks)
        pthread_cond_wait(&joined, &lock);
    (*comm)->phase = READY;
    return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError) {
    ENTER(comm);
    const struct clique *clique = comm->clique;
    if ((comm->phase == JOINING && clique->joined == clique->ranks) ||
        (comm->phase == FINALIZING && clique->leaving == clique->ranks))
        comm->phase = READY;
    const bool waiting = comm->pending.sent;
    if (comm->phase == LAUNCHING && !stand_in.never_launches && ++comm->polls == POLLS_TO_LAUNCH)
        launch(comm);
    *asyncError = comm->phase != READY ? ncclInProgress
                  : waiting            ? stand_in.async_error
                                       : ncclSuccess;
    return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
    ENTER(comm);
    insist(comm->phase == READY && !comm->pending.kind, "finalising would hang");
    comm->clique->leaving++;
    comm->phase = FINALIZING;
    return ncclInProgress;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
    ENTER(comm);
    insist(comm->phase == READY && !comm->pending.kind, "destroying would hang");
    comm->ended = true;
    stand_in.destroyed++;
    return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
    ENTER(comm);
    if (comm->pending.sent) {
        char *junk = memset(allocate(result_bytes(comm)), JUNK, result_bytes(comm));
        deliver(comm, junk);
        free(junk);
    }
    comm->ended = true;
    stand_in.aborted++;
    return ncclSuccess;
}

/* ---- Questions ------------------------------------------------------------------------------- */

static ncclResult_t answer(ncclComm_t comm, int *place, int value) {
    ENTER(comm);
    insist(comm->phase == READY, "the communicator is not ready");
    *place = value;
    return ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t comm, int *count) {
    return answer(comm, count, comm->clique->ranks);
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank) {
    return answer(comm, rank, comm->rank);
}

ncclResult_t ncclCommCuDevice(ncclComm_t comm, int *device) {
    return answer(comm, device, comm->device);
}

ncclResult_t ncclGetVersion(int *version) {
    *version = stand_in.version ? stand_in.version : NCCL_VERSION_CODE;
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result) {
    return result == ncclRemoteError  ? "remote error"
           : result == ncclInProgress ? "in progress"
                                      : "another error";
}

const char *ncclGetLastError(ncclComm_t comm) {
    (void)comm;
    return "from the stand-in";
}
