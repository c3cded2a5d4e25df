/* Where a test program runs its batches: ON_CPU, ON_EMULATED or ON_GPU. */
#ifndef BH_TESTS_GPU_PLACE_H
#define BH_TESTS_GPU_PLACE_H

#include "prune/devices.h"
#include "support/check.h"

#ifndef ON_CPU
#include <cuda_runtime_api.h>

#define assert_cuda(call) assert_int_equal(call, cudaSuccess)
#endif

extern const bh_device_table *const place_table;

/* Says where the tests run. Without a GPU to run on, it says so and exits as skipped. */
void place_announce(void);

/* A non-blocking stream; NULL on the CPU. */
void *place_stream(void);

/* An array in the place's memory, between guard bytes. It holds `bytes` of `content`, or junk if
 * that is NULL, and starts `shift` bytes past a multiple of 256. */
void *place_array(const void *content, size_t bytes, size_t shift);
#define PLACE(array) place_array(array, sizeof(array), 0)

/* These wait for all work, before and after. */
void place_write(void *array, const void *content, size_t bytes);
void place_read(void *content, const void *array, size_t bytes);

/* Checks every guard, then frees all arrays and streams. */
void place_clear(void);

#endif
