/* An emulated GPU. It implements the part of cuda_runtime_api.h that billhook and its tests use,
 * and runs the real kernels' source on the CPU. It is strict where a GPU would only be wrong:
 *
 * - Work on a stream is put off until something waits for it.
 * - The host crashes if it touches device memory, and a kernel if it strays off an allocation.
 * - Blocks run in a random order, mixed with those of other streams, and so do a block's warps.
 * - A capture is spoilt by a call that waits or allocates.
 *
 * Threads of a kernel never run at once, so it cannot show every race, and it says nothing of
 * speed. This header is what a test can ask of it besides. */
#ifndef BH_TESTS_EMULATOR_H
#define BH_TESTS_EMULATOR_H

#include <cuda_runtime_api.h>
#include <stdbool.h>

enum {
    EMULATED_DEVICES = 2
};

/* The calls so far. */
typedef struct emulator_counts {
    long launches;
    long waits;
    long copies;
    long allocations;
    long unpinned_copies;
    size_t bytes_to_host;
    size_t bytes_to_device;
    size_t device_bytes; /* held now */
    size_t pinned_bytes;
    bool has_context[EMULATED_DEVICES];
} emulator_counts;

emulator_counts emulator_count(void);

/* Lets `calls` more calls succeed, and fails the next with `error`; if it is `lasting`, all after
 * it too. Calls that free memory or switch contexts are left out. */
void emulator_fail_after(long calls, cudaError_t error, bool lasting);

/* Ends that, and says whether any call failed. */
bool emulator_recover(void);

/* Makes a stream busy, as a kernel does that waits for other ranks, or ends that. To wait for a
 * stream that is held would hang, so it aborts. */
void emulator_hold(cudaStream_t stream, bool busy);

/* The calling thread's device; -1 if it has no context, which is what the second goes back to. */
int emulator_current_device(void);
void emulator_leave_context(void);

#endif
