/* A transport over NCCL. The losses of a pruner that is on a GPU are merged there.
 *
 *     if (rank == 0)
 *         bh_nccl_new_id(&id, &error);
 *     ...                                  send the id to the other ranks
 *     bh_nccl_open(&id, rank, ranks, device, 60, &transport, &error);
 *     config.transport = transport;
 *     ...                                  open, use and close pruners
 *     bh_nccl_close(transport);
 *
 * This header needs none of NCCL's, and every build of the library has these functions. They load
 * libnccl.so.2, from 2.14 on, preferring a copy that the process has already, such as PyTorch's.
 * Without one, a GPU or CUDA in this build, they fail with BH_ERROR_DEVICE and say which.
 * On failure *transport is NULL, and *error, unless `error` is NULL, says why.
 *
 * Order.   Two communicators at work on one GPU can deadlock. Make a pruner's collective calls from
 *          the training thread, once the host's own collectives have finished on the device.
 * Devices. A pruner is on the transport's GPU or on none, and ranks may differ in that.
 *          No call changes which device or context is current.
 * Memory.  A transport holds a stream, 4 MiB on the device and 4 MiB of pinned memory.
 */
#ifndef BILLHOOK_NCCL_H
#define BILLHOOK_NCCL_H

#include "../billhook.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The bytes of an ncclUniqueId. It never grows. */
typedef struct bh_nccl_id {
    char bytes[128];
} bh_nccl_id;

/* Loads NCCL, and gives its version in *version (unless NULL): 22809 for 2.28.9. Needs no GPU. */
BH_API bh_status bh_nccl_version(int32_t *version, bh_error *error);

/* For one rank to call, which must then open its transport with this id like the others. */
BH_API bh_status bh_nccl_new_id(bh_nccl_id *id, bh_error *error);

/* COLLECTIVE. Makes a communicator of its own, which is aborted when an exchange fails or is
 * overdue. Waits at most `seconds` for the other ranks, here and again when it is closed. */
BH_API bh_status bh_nccl_open(const bh_nccl_id *id, int32_t rank, int32_t ranks, int32_t device,
                              double seconds, bh_transport **transport, bh_error *error);

/* Uses the host's ncclComm_t, which must be from libnccl.so.2 and outlive the transport. It is
 * never aborted or destroyed. So after BH_ERROR_TRANSPORT a kernel may still be waiting on the GPU:
 * abort the communicator before any call that waits for the device, closing a pruner included. A
 * blocking communicator can also overrun the deadline while it connects to a lost rank. */
BH_API bh_status bh_nccl_borrow(void *communicator, bh_transport **transport, bh_error *error);

/* Call it on all ranks, after closing the pruners. NULL is allowed. A transport that has failed on
 * the host's communicator keeps its memory, which a waiting kernel may still use. */
BH_API void bh_nccl_close(bh_transport *transport);

#ifdef __cplusplus
}
#endif

#endif
