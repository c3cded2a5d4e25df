/* CUDA in a build without the toolkit: a table that counts no device, so none is ever opened. */
#include "base/error.h"
#include "billhook/cuda.h"
#include "gpu/table.h"

#ifndef BH_HAVE_CUDA

static bh_status count_none(int32_t *count, bh_error *error) {
    *count = 0;
    return BH_FAIL(error, BH_ERROR_DEVICE,
                   "no GPU here: billhook was built without CUDA (build it with nvcc on the PATH)");
}

const bh_device_table bh_cuda_table = {.count = count_none};

bh_status bh_cuda_apply_mask(int32_t device, void *values, bh_dtype dtype, int64_t count,
                             const uint8_t *bits, int64_t first_bit, void *stream,
                             bh_error *error) {
    (void)device, (void)values, (void)dtype, (void)count, (void)bits, (void)first_bit, (void)stream;
    return bh_cuda_devices(NULL, error);
}

#endif
