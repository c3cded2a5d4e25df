/* A block's threads as fibers, which run one at a time from barrier to barrier. */
#ifndef BH_TESTS_EMULATOR_FIBERS_H
#define BH_TESTS_EMULATOR_FIBERS_H

#include <stddef.h>
#include <stdint.h>
#include <vector_types.h>

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

/* Runs the block that blockIdx, blockDim and gridDim describe. */
void fibers_run_block(void (*kernel)(const void *job), const void *job);

/* For kernels: a barrier for the block, and an exchange within the warp. */
void fibers_sync_block(void);
uint64_t fibers_exchange(unsigned lanes, uint64_t mine, int lane_mask);

/* From the emulator's one seeded sequence. */
unsigned emulator_random(unsigned bound);

/* Ends the program over something that is undefined on a GPU. */
_Noreturn void emulator_abort(const char *problem);

#endif
