/* bh_cuda_apply_mask. It belongs to no pruner, so it finds the device's context for each call. */
#include <inttypes.h>

#include "base/dtype.h"
#include "gpu/cuda/context.h"
#include "gpu/cuda/launch.h"

static bh_status check_device(int32_t device, bh_error *error) {
    int32_t count;
    BH_TRY(bh_cuda_count(&count, error));
    if (device < 0 || device >= count)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "there is no GPU %d: they go from 0 to %d", device,
                       count - 1);
    return BH_OK;
}

static bh_status check_arrays(const void *values, bh_dtype dtype, int64_t count,
                              const uint8_t *bits, int64_t first_bit, bh_error *error) {
    if (dtype != BH_FLOAT32 && dtype != BH_FLOAT16 && dtype != BH_BFLOAT16)
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "a mask on a GPU applies to float32, float16 or bfloat16");
    if (count < 0 || first_bit < 0)
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "cannot apply %" PRId64 " bits of a mask from bit %" PRId64, count,
                       first_bit);
    if (count > 0 && (!values || !bits))
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the %s are NULL", values ? "bits" : "values");
    return bh_cuda_require_aligned(values, bh_dtype_size(dtype), "values", error);
}

bh_status bh_cuda_apply_mask(int32_t device, void *values, bh_dtype dtype, int64_t count,
                             const uint8_t *bits, int64_t first_bit, void *stream,
                             bh_error *error) {
    BH_TRY(check_device(device, error));
    BH_TRY(check_arrays(values, dtype, count, bits, first_bit, error));
    if (count == 0)
        return BH_OK;
    bh_cuda_context context;
    BH_TRY(bh_cuda_context_open(&context, device, error));
    BH_IN_CONTEXT(&context,
                  bh_launch_mask(values, bh_dtype_size(dtype), (size_t)count, bits,
                                 (size_t)first_bit, stream),
                  "applying a mask", error);
    return BH_OK;
}
