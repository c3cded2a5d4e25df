/* billhook on a GPU: reporting losses without bringing them to the host.
 *
 *     bh_cuda_attach(pruner, device);
 *     while (bh_pruner_plan(pruner, &plan) == BH_OK)
 *         for (each step of the plan) {
 *             ...                                         ids and losses are on the device
 *             bh_cuda_observe(pruner, &batch, weighted_mean, stream);
 *             bh_pruner_advance(pruner, step_samples);
 *         }
 *
 * This header needs none of CUDA's, and every build of the library has these functions. The rules
 * of billhook.h hold, and these for the three calls that report:
 *
 * Memory.    The structs, and the list batch->signals, are the host's. Every array that they point
 *            to, and every result, is on the pruner's device, aligned as its type asks. These must
 *            last until the stream has run the call.
 * Streams.   `stream` is a cudaStream_t of that device; NULL is the legacy default stream. A call
 *            is one kernel launch on it, and never waits, copies or allocates. Reports may be under
 *            way on many streams at once.
 * Graphs.    A call may be captured. The graph stays valid across plans and loads, until the
 *            pruner is detached or closed, and reports to the epoch in which it is launched.
 * Sums.      They are taken in double, in an order that the batch's shape and types alone decide.
 * Bad input. What the host can see is refused at once. A sample with a bad id or bad offsets is
 *            only found on the device: it gets weight 0 and is left out, and the others are
 *            recorded. The next call that waits then fails, once, with BH_ERROR_ARGUMENT.
 *
 * The calls that wait are bh_pruner_plan, bh_pruner_sync, the two that save, and bh_cuda_wait. They
 * wait for all work on the device, so make none of them during a capture. They take in the device's
 * reports, which merge with those made on the host. A load waits too, and drops the reports and bad
 * ids of the run that it replaces.
 *
 * No call changes which device or context is current.
 */
#ifndef BILLHOOK_CUDA_H
#define BILLHOOK_CUDA_H

#include "../billhook.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Devices --------------------------------------------------------------------------------- */

/* Counts the GPUs into *count (unless NULL). If there is none, no driver, or no CUDA in this build,
 * the count is 0, the result BH_ERROR_DEVICE, and *error, unless `error` is NULL, says which.
 * This starts the driver, which a process that is forked afterwards cannot use. */
BH_API bh_status bh_cuda_devices(int32_t *count, bh_error *error);

/* Puts the pruner on a device, numbered as CUDA does, at any point of a run. This waits and
 * allocates: 8 bytes a sample on the device, 8 more for each signal, and at most 8 MiB of pinned
 * memory. Naming the same device again does nothing; naming another is BH_ERROR_ORDER.
 * The calls of billhook.h work as before, on the host's memory. */
BH_API bh_status bh_cuda_attach(bh_pruner *pruner, int32_t device);

/* Takes in the device's reports and frees its memory, if the pruner is on one. What would have
 * made a wait fail is a warning here, so a run whose GPU has failed can still be saved. */
BH_API void bh_cuda_detach(bh_pruner *pruner);

/* Waits for the device, and fails if it met bad input. For finding the step that is at fault. */
BH_API bh_status bh_cuda_wait(bh_pruner *pruner);

/* ---- Reporting losses ------------------------------------------------------------------------ */

/* bh_pruner_observe on the device. `weighted_mean` is NULL, or room there for a float, or for a
 * double if the losses are BH_FLOAT64. */
BH_API bh_status bh_cuda_observe(bh_pruner *pruner, const bh_batch *batch, void *weighted_mean,
                                 void *stream);

/* bh_pruner_score on the device. */
BH_API bh_status bh_cuda_score(bh_pruner *pruner, const bh_batch *batch, void *stream);

/* The results of a per-token report, and the room in which its thread blocks meet. It needs no
 * initialising and can be used again and again, but by one stream at a time. It never grows. */
typedef struct bh_cuda_totals {
    double weighted_sum; /* as in bh_tokens */
    int64_t unmasked;
    uint64_t scratch[4094]; /* for 32 KiB in all */
} bh_cuda_totals;

/* bh_pruner_observe_tokens on the device. The results go into *totals there, which must not be
 * NULL, and *tokens is only read. The host adds a sample's tokens in another order, so in rare
 * cases its mean differs in the last bit. */
BH_API bh_status bh_cuda_observe_tokens(bh_pruner *pruner, const bh_batch *batch,
                                        const bh_tokens *tokens, bh_cuda_totals *totals,
                                        void *stream);

/* ---- Sparsity masks -------------------------------------------------------------------------- */

/* bh_weight_mask_apply of billhook/sparsity.h on a device: sets values[i] to +0, whatever it held,
 * unless bit first_bit + i is set. The values are BH_FLOAT32, BH_FLOAT16 or BH_BFLOAT16, and the
 * bits are a copy on the device of what bh_weight_mask_read gives, at any address. A shard of a
 * tensor passes its place in it as first_bit.
 *
 * It needs no pruner, and any thread may call it. The rules above on memory and streams hold, but
 * the first call on a device may wait while CUDA loads the kernel. Later ones may be captured. */
BH_API bh_status bh_cuda_apply_mask(int32_t device, void *values, bh_dtype dtype, int64_t count,
                                    const uint8_t *bits, int64_t first_bit, void *stream,
                                    bh_error *error);

#ifdef __cplusplus
}
#endif

#endif
