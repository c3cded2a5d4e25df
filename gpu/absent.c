/* CUDA in a build without the toolkit: a table that counts no device, so none is ever opened. */
#include "base/error.h"
#include "gpu/table.h"

#ifndef BH_HAVE_CUDA

static bh_status count_none(int32_t *count, bh_error *error) {
    *count = 0;
    return BH_FAIL(error, BH_ERROR_DEVICE,
                   "no GPU here: billhook was built without CUDA (build it with nvcc on the PATH)");
}

const bh_device_table bh_cuda_table = {.count = count_none};

#endif
