#include "gpu/nccl_library.h"

#include <dlfcn.h>

#include "base/error.h"

#define FIND(name)                                                                               \
    if (!(library->name = dlsym(handle, "nccl" #name)))                                          \
    return BH_FAIL(error, BH_ERROR_DEVICE, "%s lacks nccl%s: billhook needs NCCL 2.14 or later", \
                   file, #name)

static bh_status find_functions(bh_nccl_library *library, void *handle, const char *file,
                                bh_error *error) {
    *library = (bh_nccl_library){0};
    FIND(GetVersion);
    if (library->GetVersion(&library->version) != BH_NCCL_SUCCESS ||
        library->version < BH_NCCL_OLDEST)
        return BH_FAIL(error, BH_ERROR_DEVICE,
                       "%s has the version code %d: billhook needs NCCL 2.14 or later", file,
                       library->version);
    FIND(GetUniqueId);
    FIND(GetErrorString);
    FIND(GetLastError);
    FIND(CommInitRankConfig);
    FIND(CommGetAsyncError);
    FIND(CommUserRank);
    FIND(CommCount);
    FIND(CommCuDevice);
    FIND(CommFinalize);
    FIND(CommDestroy);
    FIND(CommAbort);
    FIND(AllReduce);
    FIND(AllGather);
    FIND(Broadcast);
    return BH_OK;
}

bh_status bh_nccl_load(bh_nccl_library *library, const char *file, bh_error *error) {
    void *handle = dlopen(file, RTLD_NOW | RTLD_NOLOAD);
    if (!handle)
        handle = dlopen(file, RTLD_NOW);
    if (!handle)
        return BH_FAIL(error, BH_ERROR_DEVICE,
                       "cannot load NCCL: %.700s. Install it (NVIDIA's package libnccl2, or "
                       "nvidia-nccl-cu12 or -cu13 with pip) and put its folder on LD_LIBRARY_PATH, "
                       "or import torch first",
                       dlerror());
    return find_functions(library, handle, file, error);
}

bh_status bh_nccl_find_loaded(bh_nccl_library *library, const char *file, bh_error *error) {
    void *handle = dlopen(file, RTLD_NOW | RTLD_NOLOAD);
    if (!handle)
        return BH_FAIL(error, BH_ERROR_DEVICE,
                       "this process has not loaded %s, so the communicator is not from it (with a "
                       "static NCCL, use bh_nccl_open)",
                       file);
    return find_functions(library, handle, file, error);
}

bh_status bh_nccl_status(const bh_nccl_library *library, int result, bh_status failure,
                         const char *doing, bh_error *error) {
    if (result == BH_NCCL_SUCCESS)
        return BH_OK;
    const char *detail = library->GetLastError(NULL);
    return BH_FAIL(error, failure, "NCCL failed while %s: %s (error %d)%s%.600s", doing,
                   library->GetErrorString(result), result, detail[0] ? ": " : "", detail);
}
