#include "gpu/cuda/context.h"

bh_status bh_cuda_status(cudaError_t result, const char *doing, bh_error *error) {
    if (result == cudaSuccess)
        return BH_OK;
    const bh_status status =
        result == cudaErrorMemoryAllocation ? BH_ERROR_MEMORY : BH_ERROR_DEVICE;
    return BH_FAIL(error, status, "CUDA failed while %s: %s (error %d)", doing,
                   cudaGetErrorString(result), (int)result);
}

bh_status bh_cuda_count(int32_t *count, bh_error *error) {
    int found = 0;
    const cudaError_t result = cudaGetDeviceCount(&found);
    *count = result == cudaSuccess ? found : 0;
    if (*count > 0)
        return BH_OK;
    if (result == cudaErrorInsufficientDriver || result == cudaErrorStubLibrary)
        return BH_FAIL(error, BH_ERROR_DEVICE,
                       "no GPU here: NVIDIA's driver is missing, or too old for CUDA %d (error %d)",
                       CUDART_VERSION / 1000, (int)result);
    const cudaError_t reason = result == cudaSuccess ? cudaErrorNoDevice : result;
    return BH_FAIL(error, BH_ERROR_DEVICE, "no GPU here: %s (error %d)", cudaGetErrorString(reason),
                   (int)reason);
}

bh_status bh_cuda_require_aligned(const void *array, size_t size, const char *name,
                                  bh_error *error) {
    if ((uintptr_t)array % size == 0)
        return BH_OK;
    return BH_FAIL(error, BH_ERROR_ARGUMENT, "the address of the %s is no multiple of %zu", name,
                   size);
}

static cudaError_t find_in_driver(const char *name, void *function) {
    enum cudaDriverEntryPointQueryResult found;
#if CUDART_VERSION >= 12050
    const cudaError_t result =
        cudaGetDriverEntryPointByVersion(name, function, 12000, cudaEnableDefault, &found);
#else
    const cudaError_t result = cudaGetDriverEntryPoint(name, function, cudaEnableDefault, &found);
#endif
    return result == cudaSuccess && found != cudaDriverEntryPointSuccess ? cudaErrorSymbolNotFound
                                                                         : result;
}

/* The driver and the runtime number their errors alike. */
static cudaError_t from_driver(CUresult result) {
    return (cudaError_t)result;
}

static cudaError_t find_primary(bh_cuda_context *context, int32_t device) {
    CUcontext hosts;
    cudaError_t result = from_driver(context->get_current(&hosts));
    if (result != cudaSuccess)
        return result;
    result = cudaSetDevice(device);
    if (result == cudaSuccess)
        result = from_driver(context->get_current(&context->own));
    context->set_current(hosts);
    return result;
}

bh_status bh_cuda_context_open(bh_cuda_context *context, int32_t device, bh_error *error) {
    *context = (bh_cuda_context){0};
    cudaError_t result = find_in_driver("cuCtxGetCurrent", &context->get_current);
    if (result == cudaSuccess)
        result = find_in_driver("cuCtxSetCurrent", &context->set_current);
    if (result == cudaSuccess)
        result = find_primary(context, device);
    return bh_cuda_status(result, "opening the GPU", error);
}

cudaError_t bh_cuda_enter(const bh_cuda_context *context, CUcontext *hosts) {
    const cudaError_t result = from_driver(context->get_current(hosts));
    if (result != cudaSuccess || *hosts == context->own)
        return result;
    return from_driver(context->set_current(context->own));
}

void bh_cuda_leave(const bh_cuda_context *context, CUcontext hosts) {
    if (hosts != context->own)
        context->set_current(hosts);
}
