#include "gpu/support/place.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "billhook/cuda.h"
#include "gpu/table.h"

enum {
    GUARD_BYTES = 256,
    GUARD = 0xfb, /* as a loss, hugely negative; as a mask, set; as an id, out of range */
    MAX_HELD = 256,
    SKIPPED = 77
};

static struct guarded {
    char *start;
    size_t lead;
    size_t bytes;
} arrays[MAX_HELD];
static size_t array_count;

#ifdef ON_CPU

const bh_device_table *const place_table = &bh_cpu_table;

void place_announce(void) {
    puts("Running on the CPU");
}

void *place_stream(void) {
    return NULL;
}

static void *allocate(size_t bytes) {
    return zeroed(bytes, 1);
}

static void release(void *start) {
    free(start);
}

static void release_streams(void) {
}

void place_write(void *array, const void *content, size_t bytes) {
    memcpy(array, content, bytes);
}

void place_read(void *content, const void *array, size_t bytes) {
    memcpy(content, array, bytes);
}

#else

const bh_device_table *const place_table = &bh_cuda_table;

static cudaStream_t streams[MAX_HELD];
static size_t stream_count;

void place_announce(void) {
    bh_error error;
    if (bh_cuda_devices(NULL, &error) != BH_OK) {
        printf("skipped: %s\n", error.message);
        exit(SKIPPED);
    }
#ifdef ON_GPU
    struct cudaDeviceProp gpu;
    assert_cuda(cudaGetDeviceProperties(&gpu, 0));
    printf("Running on %s\n", gpu.name);
#else
    puts("Running on the emulator, not on a GPU");
#endif
}

void *place_stream(void) {
    assert_true(stream_count < MAX_HELD);
    assert_cuda(cudaStreamCreateWithFlags(&streams[stream_count], cudaStreamNonBlocking));
    return streams[stream_count++];
}

static void *allocate(size_t bytes) {
    void *start = NULL;
    assert_cuda(cudaMalloc(&start, bytes));
    return start;
}

static void release(void *start) {
    assert_cuda(cudaFree(start));
}

static void release_streams(void) {
    while (stream_count > 0)
        assert_cuda(cudaStreamDestroy(streams[--stream_count]));
}

static void copy(void *target, const void *source, size_t bytes, enum cudaMemcpyKind kind) {
    assert_cuda(cudaDeviceSynchronize());
    assert_cuda(cudaMemcpy(target, source, bytes, kind));
    assert_cuda(cudaDeviceSynchronize());
}

void place_write(void *array, const void *content, size_t bytes) {
    copy(array, content, bytes, cudaMemcpyHostToDevice);
}

void place_read(void *content, const void *array, size_t bytes) {
    copy(content, array, bytes, cudaMemcpyDeviceToHost);
}

#endif

void *place_array(const void *content, size_t bytes, size_t shift) {
    assert_true(array_count < MAX_HELD);
    const size_t lead = GUARD_BYTES + shift;
    const size_t whole = lead + bytes + GUARD_BYTES;
    char *image = memset(zeroed(whole, 1), GUARD, whole);
    if (content)
        memcpy(image + lead, content, bytes);
    char *start = allocate(whole);
    place_write(start, image, whole);
    free(image);
    arrays[array_count++] = (struct guarded){start, lead, bytes};
    return start + lead;
}

static void check_guard(const char *guard) {
    unsigned char found[GUARD_BYTES];
    place_read(found, guard, sizeof found);
    for (size_t i = 0; i < sizeof found; i++)
        assert_int_equal(found[i], GUARD);
}

void place_clear(void) {
    while (array_count > 0) {
        const struct guarded array = arrays[--array_count];
        check_guard(array.start + array.lead - GUARD_BYTES);
        check_guard(array.start + array.lead + array.bytes);
        release(array.start);
    }
    release_streams();
}
