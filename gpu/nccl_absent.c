/* NCCL in a build without the CUDA Toolkit. */
#include "base/error.h"
#include "billhook/nccl.h"

#ifndef BH_HAVE_CUDA

static bh_status refuse(bh_transport **transport, bh_error *error) {
    if (transport)
        *transport = NULL;
    return BH_FAIL(
        error, BH_ERROR_DEVICE,
        "no NCCL here: billhook was built without CUDA (build it with nvcc on the PATH)");
}

bh_status bh_nccl_version(int32_t *version, bh_error *error) {
    if (version)
        *version = 0;
    return refuse(NULL, error);
}

bh_status bh_nccl_new_id(bh_nccl_id *id, bh_error *error) {
    (void)id;
    return refuse(NULL, error);
}

bh_status bh_nccl_open(const bh_nccl_id *id, int32_t rank, int32_t ranks, int32_t device,
                       double seconds, bh_transport **transport, bh_error *error) {
    (void)id, (void)rank, (void)ranks, (void)device, (void)seconds;
    return refuse(transport, error);
}

bh_status bh_nccl_borrow(void *communicator, bh_transport **transport, bh_error *error) {
    (void)communicator;
    return refuse(transport, error);
}

void bh_nccl_close(bh_transport *transport) {
    (void)transport;
}

#endif
