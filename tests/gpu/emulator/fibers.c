/* swapcontext makes a system call, so it only starts each fiber; they then switch by longjmp, which
 * the fortified version refuses to do between stacks. */
#undef _FORTIFY_SOURCE
#include "gpu/emulator/fibers.h"

#include <setjmp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

#include "base/random.h"
#include "gpu/emulator/sanitizer.h"

enum {
    WARP = 32,
    MAX_THREADS = 1024,
    STACK_BYTES = 64 << 10
};

typedef enum stop {
    AT_EXCHANGE,
    AT_BARRIER,
    AT_END
} stop;

typedef struct fiber {
    sigjmp_buf place;
    const void *stack;
    size_t stack_bytes;
    stop stop;
    uint64_t offered;
    uint64_t received;
    unsigned partner;
} fiber;

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

static fiber scheduler;
static fiber *previous; /* the one that ran last */
static fiber fibers[MAX_THREADS];
static _Alignas(64) char stacks[MAX_THREADS][STACK_BYTES];
static void (*running)(const void *job);
static const void *running_job;

unsigned emulator_random(unsigned bound) {
    static uint64_t draws;
    return (unsigned)bh_random_below(1, draws++, bound);
}

_Noreturn void emulator_abort(const char *problem) {
    fprintf(stderr, "emulated GPU: %s\n", problem);
    abort();
}

/* ---- Switching ------------------------------------------------------------------------------- */

static void switch_to(fiber *from, fiber *to) {
    void *frames = NULL;
    previous = from;
    if (!sigsetjmp(from->place, 0)) {
        STACK_LEAVING(&frames, to->stack, to->stack_bytes);
        siglongjmp(to->place, 1);
    }
    STACK_ENTERED(frames, &previous->stack, &previous->stack_bytes);
}

static void stop_at(stop where) {
    fiber *self = &fibers[threadIdx.x];
    self->stop = where;
    switch_to(self, &scheduler);
}

static void fiber_main(void) {
    STACK_ENTERED(NULL, &scheduler.stack, &scheduler.stack_bytes);
    for (;;) {
        running(running_job);
        stop_at(AT_END);
    }
}

static void start(fiber *fresh) {
    ucontext_t context;
    if (getcontext(&context) != 0)
        emulator_abort("cannot start a fiber");
    context.uc_stack = (stack_t){.ss_sp = stacks[fresh - fibers], .ss_size = STACK_BYTES};
    fresh->stack = context.uc_stack.ss_sp;
    fresh->stack_bytes = STACK_BYTES;
    context.uc_link = NULL;
    makecontext(&context, fiber_main, 0);
    void *frames = NULL;
    if (!sigsetjmp(scheduler.place, 0)) {
        STACK_LEAVING(&frames, fresh->stack, STACK_BYTES);
        setcontext(&context);
    }
    STACK_ENTERED(frames, NULL, NULL);
}

/* ---- A kernel's side ------------------------------------------------------------------------- */

void fibers_sync_block(void) {
    stop_at(AT_BARRIER);
}

uint64_t fibers_exchange(unsigned lanes, uint64_t mine, int lane_mask) {
    if (lanes != ~0U || lane_mask < 0 || lane_mask >= WARP)
        emulator_abort("only exchanges within a whole warp are emulated");
    fiber *self = &fibers[threadIdx.x];
    self->offered = mine;
    self->partner = threadIdx.x ^ (unsigned)lane_mask;
    stop_at(AT_EXCHANGE);
    return self->received;
}

/* ---- Scheduling ------------------------------------------------------------------------------ */

/* Runs a warp as far ahead of the others as it can get, which shows up a missing barrier. */
static stop run_warp(unsigned warp) {
    fiber *lanes = fibers + (size_t)warp * WARP;
    for (;;) {
        const unsigned shuffle = emulator_random(WARP);
        for (unsigned i = 0; i < WARP; i++) {
            threadIdx = (uint3){warp * WARP + (i ^ shuffle), 0, 0};
            if (fibers[threadIdx.x].stack)
                switch_to(&scheduler, &fibers[threadIdx.x]);
            else
                start(&fibers[threadIdx.x]);
        }
        for (unsigned lane = 0; lane < WARP; lane++) {
            if (lanes[lane].stop != lanes[0].stop)
                emulator_abort("only part of a warp reached a barrier or an exchange");
            lanes[lane].received = fibers[lanes[lane].partner].offered;
        }
        if (lanes[0].stop != AT_EXCHANGE)
            return lanes[0].stop;
    }
}

void fibers_run_block(void (*kernel)(const void *job), const void *job) {
    const unsigned warps = blockDim.x / WARP;
    if (warps == 0 || blockDim.x % WARP != 0 || blockDim.x > MAX_THREADS)
        emulator_abort("only blocks of whole warps are emulated");
    running = kernel;
    running_job = job;
    for (unsigned ended = 0; ended < warps;) {
        const unsigned first = emulator_random(warps);
        for (unsigned i = 0; i < warps; i++)
            ended += run_warp((first + i) % warps) == AT_END;
        if (ended != 0 && ended != warps)
            emulator_abort("only part of a block reached a barrier");
    }
}
