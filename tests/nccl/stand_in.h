/* A libnccl.so.2 for the emulated GPU, compiled against the real nccl.h. Its ranks are threads, and
 * really exchange their data. It aborts the process at any call that NCCL's manual forbids, and is
 * as awkward as NCCL may be: a non-blocking call is only carried out after being polled, and an
 * aborted collective leaves junk. Unlike NCCL, it lets ranks share a device.
 *
 * This header is what a test can ask of it besides. */
#ifndef BH_TESTS_NCCL_STAND_IN_H
#define BH_TESTS_NCCL_STAND_IN_H

#include <nccl.h>
#include <stdbool.h>

/* The emulator is in the test program, whose symbols a library cannot see. */
typedef struct stand_in_gpu {
    __typeof__(cudaGetDevice) *current_device;
    __typeof__(cudaMemcpyAsync) *copy;
    void (*hold)(cudaStream_t stream, bool held);
} stand_in_gpu;

typedef struct stand_in_state {
    stand_in_gpu gpu;

    /* Faults, for a test to set. */
    int version;              /* 0 for the header's */
    ncclResult_t refusal;     /* the answer to every new communicator and collective */
    ncclResult_t async_error; /* the state of a communicator whose collective is waiting */
    bool never_launches;      /* non-blocking collectives stay in progress */

    /* Calls so far. */
    int non_blocking; /* communicators */
    int all_reduces;
    int aborted;
    int destroyed;
} stand_in_state;

/* Only to be touched while no rank is in a call. */
extern stand_in_state stand_in;

#endif
