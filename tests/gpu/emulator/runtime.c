/* CUDA's runtime, as far as it is emulated. Every stream behaves as a non-blocking one. Any thread
 * may call; they take turns. Parameters keep the names of CUDA's header. */
#include <cuda.h>
#include <pthread.h>
#include <string.h>

#include "gpu/emulator/emulator.h"
#include "gpu/emulator/memory.h"
#include "gpu/emulator/streams.h"

typedef struct CUctx_st {
    work_stream *default_stream; /* NULL until the context is created */
} context;

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static context contexts[EMULATED_DEVICES];
static _Thread_local context *current;
static emulator_counts counts;
static struct {
    long calls_left;
    cudaError_t error;
    bool lasting;
    bool struck;
} failure;

static void end_turn(pthread_mutex_t **held) {
    pthread_mutex_unlock(*held);
}

/* Holds the turn until the function returns. */
#define TAKE_TURN()            \
    pthread_mutex_lock(&turn); \
    __attribute__((cleanup(end_turn), unused)) pthread_mutex_t *held = &turn

/* Begins a call that may be made to fail. */
#define CALL()       \
    TAKE_TURN();     \
    if (must_fail()) \
    return failure.error

/* Begins one that no capture allows. */
#define CALL_OUTSIDE_CAPTURE()    \
    CALL();                       \
    if (streams_spoil_captures()) \
    return cudaErrorStreamCaptureUnsupported

static bool must_fail(void) {
    if (failure.error == cudaSuccess || failure.calls_left-- > 0 ||
        (failure.struck && !failure.lasting))
        return false;
    return failure.struck = true;
}

static void enter(int device) {
    current = &contexts[device];
    if (!current->default_stream)
        current->default_stream = stream_create(device);
    counts.has_context[device] = true;
}

/* Like the real runtime, this gives a thread that has no context that of device 0. */
static int device_in_use(void) {
    if (!current)
        enter(0);
    return (int)(current - contexts);
}

static work_stream *stream_of(cudaStream_t handle) {
    return handle ? handle : contexts[device_in_use()].default_stream;
}

/* ---- For tests ------------------------------------------------------------------------------- */

emulator_counts emulator_count(void) {
    TAKE_TURN();
    return counts;
}

void emulator_fail_after(long calls, cudaError_t error, bool lasting) {
    TAKE_TURN();
    failure.calls_left = calls;
    failure.error = error;
    failure.lasting = lasting;
    failure.struck = false;
}

bool emulator_recover(void) {
    TAKE_TURN();
    failure.error = cudaSuccess;
    return failure.struck;
}

void emulator_hold(cudaStream_t stream, bool busy) {
    TAKE_TURN();
    stream_of(stream)->held = busy;
}

int emulator_current_device(void) {
    return current ? (int)(current - contexts) : -1;
}

void emulator_leave_context(void) {
    current = NULL;
}

/* ---- Devices --------------------------------------------------------------------------------- */

const char *cudaGetErrorString(cudaError_t error) {
    return error == cudaErrorMemoryAllocation ? "out of memory" : "an emulated error";
}

cudaError_t cudaGetDeviceCount(int *count) {
    CALL();
    *count = EMULATED_DEVICES;
    return cudaSuccess;
}

cudaError_t cudaGetDevice(int *device) {
    *device = current ? emulator_current_device() : 0;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    CALL();
    if (device < 0 || device >= EMULATED_DEVICES)
        return cudaErrorInvalidDevice;
    enter(device);
    return cudaSuccess;
}

static CUresult get_context(CUcontext *handle) {
    *handle = current;
    return CUDA_SUCCESS;
}

static CUresult set_context(CUcontext handle) {
    current = handle;
    return CUDA_SUCCESS;
}

#if CUDART_VERSION >= 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **funcPtr,
                                             unsigned cudaVersion, unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *driverStatus) {
#else
cudaError_t cudaGetDriverEntryPoint(const char *symbol, void **funcPtr, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult *driverStatus) {
    const unsigned cudaVersion = CUDART_VERSION;
#endif
    CALL();
    if (flags != cudaEnableDefault || cudaVersion > CUDART_VERSION)
        return cudaErrorInvalidValue;
    *funcPtr = strcmp(symbol, "cuCtxGetCurrent") == 0   ? (void *)get_context
               : strcmp(symbol, "cuCtxSetCurrent") == 0 ? (void *)set_context
                                                        : NULL;
    *driverStatus = *funcPtr ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
    return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize(void) {
    CALL_OUTSIDE_CAPTURE();
    counts.waits++;
    streams_run(device_in_use(), NULL);
    return cudaSuccess;
}

/* ---- Memory ---------------------------------------------------------------------------------- */

static cudaError_t allocate(void **start, size_t bytes, int place, size_t *held) {
    counts.allocations++;
    *start = memory_allocate(bytes, place);
    *held += *start ? bytes : 0;
    return *start ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaMalloc(void **devPtr, size_t size) {
    CALL_OUTSIDE_CAPTURE();
    return allocate(devPtr, size, device_in_use(), &counts.device_bytes);
}

cudaError_t cudaMallocHost(void **ptr, size_t size) {
    CALL_OUTSIDE_CAPTURE();
    device_in_use();
    return allocate(ptr, size, PINNED, &counts.pinned_bytes);
}

cudaError_t cudaFree(void *devPtr) {
    TAKE_TURN();
    streams_run(device_in_use(), NULL);
    counts.device_bytes -= devPtr ? memory_free(devPtr) : 0;
    return cudaSuccess;
}

cudaError_t cudaFreeHost(void *ptr) {
    TAKE_TURN();
    counts.pinned_bytes -= ptr ? memory_free(ptr) : 0;
    return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *ptr) {
    CALL();
    const int place = memory_place(ptr, 1);
    *attributes = (struct cudaPointerAttributes){
        .type = place >= 0        ? cudaMemoryTypeDevice
                : place == PINNED ? cudaMemoryTypeHost
                                  : cudaMemoryTypeUnregistered,
        .device = place,
    };
    return cudaSuccess;
}

static cudaError_t copy(void *target, const void *source, size_t bytes, enum cudaMemcpyKind kind,
                        work_stream *queue) {
    const int to = memory_place(target, bytes);
    const int from = memory_place(source, bytes);
    if ((to == queue->device) != (kind != cudaMemcpyDeviceToHost) ||
        (from == queue->device) != (kind != cudaMemcpyHostToDevice))
        return cudaErrorInvalidValue;
    counts.copies++;
    counts.bytes_to_host += kind == cudaMemcpyDeviceToHost ? bytes : 0;
    counts.bytes_to_device += kind == cudaMemcpyHostToDevice ? bytes : 0;
    stream_add(queue, &(work){.target = target, .source = source, .bytes = bytes});
    if (to == PAGEABLE || from == PAGEABLE) {
        counts.unpinned_copies++;
        streams_run(queue->device, queue);
    }
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    CALL();
    return copy(dst, src, count, kind, stream_of(stream));
}

cudaError_t cudaMemcpy(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind) {
    CALL_OUTSIDE_CAPTURE();
    const cudaError_t result = copy(dst, src, count, kind, stream_of(NULL));
    streams_run(device_in_use(), stream_of(NULL));
    return result;
}

/* ---- Streams and kernels --------------------------------------------------------------------- */

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags) {
    CALL();
    if (flags != cudaStreamNonBlocking)
        return cudaErrorNotSupported;
    *pStream = stream_create(device_in_use());
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    TAKE_TURN();
    stream_destroy(stream);
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    CALL_OUTSIDE_CAPTURE();
    counts.waits++;
    streams_run(stream_of(stream)->device, stream_of(stream));
    return cudaSuccess;
}

/* Work that was waiting is done by the next time that this is asked. */
cudaError_t cudaStreamQuery(cudaStream_t stream) {
    CALL();
    work_stream *queue = stream_of(stream);
    const bool busy = queue->held || queue->first;
    if (!queue->held)
        streams_run(queue->device, queue);
    return busy ? cudaErrorNotReady : cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func) {
    CALL();
    const kernel *found = kernels_find(func);
    if (!found)
        return cudaErrorInvalidDeviceFunction;
    device_in_use();
    *attr = (struct cudaFuncAttributes){.maxThreadsPerBlock = (int)found->max_threads};
    return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream) {
    CALL();
    work launch = {.kernel = kernels_find(func), .blocks = gridDim.x, .threads = blockDim.x};
    if (!launch.kernel)
        return cudaErrorInvalidDeviceFunction;
    if (gridDim.x == 0 || blockDim.x == 0 || blockDim.x > launch.kernel->max_threads)
        return cudaErrorInvalidConfiguration;
    if (gridDim.y * gridDim.z * blockDim.y * blockDim.z != 1 || sharedMem != 0)
        return cudaErrorNotSupported;
    if (stream_of(stream)->device != device_in_use())
        return cudaErrorInvalidResourceHandle;
    counts.launches++;
    memcpy(launch.job, args[0], launch.kernel->job_bytes);
    stream_add(stream_of(stream), &launch);
    return cudaSuccess;
}

/* ---- Graphs ---------------------------------------------------------------------------------- */

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    CALL();
    if (!stream || stream->capture || mode != cudaStreamCaptureModeGlobal)
        return cudaErrorStreamCaptureUnsupported;
    stream->capture = graph_copy(NULL);
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph) {
    CALL();
    work_graph *captured = stream->capture;
    stream->capture = NULL;
    *pGraph = captured->spoilt ? NULL : captured;
    if (*pGraph)
        return cudaSuccess;
    graph_destroy(captured);
    return cudaErrorStreamCaptureInvalidated;
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *numNodes) {
    CALL();
    *numNodes = 0;
    for (const work *item = graph->first; item; item = item->next)
        ++*numNodes;
    return nodes ? cudaErrorNotSupported : cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                 unsigned long long flags) {
    CALL();
    if (flags != 0)
        return cudaErrorNotSupported;
    *pGraphExec = (void *)graph_copy(graph);
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
    CALL();
    for (const work *item = ((const work_graph *)graphExec)->first; item; item = item->next)
        stream_add(stream_of(stream), item);
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    graph_destroy(graph);
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
    graph_destroy((void *)graphExec);
    return cudaSuccess;
}
