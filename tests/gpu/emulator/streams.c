#include "gpu/emulator/streams.h"

#include <stdlib.h>
#include <string.h>

#include "gpu/emulator/fibers.h"
#include "gpu/emulator/memory.h"

enum {
    MAX_KERNELS = 16,
    BLOCK_STEP = 1000003 /* a prime above any grid here, so its multiples visit every block */
};

static kernel kernels[MAX_KERNELS];
static size_t kernel_count;
static work_stream *streams;

static void *allocate(size_t bytes) {
    void *block = calloc(1, bytes);
    if (!block)
        emulator_abort("out of memory");
    return block;
}

void kernels_register(kernel entry) {
    if (kernel_count == MAX_KERNELS || entry.job_bytes > sizeof((work *)NULL)->job)
        emulator_abort("no room for a kernel, or for its job");
    kernels[kernel_count++] = entry;
}

const kernel *kernels_find(const void *address) {
    for (size_t i = 0; i < kernel_count; i++)
        if (kernels[i].address == address)
            return &kernels[i];
    return NULL;
}

/* ---- Queues ---------------------------------------------------------------------------------- */

static void append(work **link, const work *item) {
    while (*link)
        link = &(*link)->next;
    *link = allocate(sizeof *item);
    **link = *item;
    (*link)->next = NULL;
}

static void drop_first(work **link) {
    work *first = *link;
    *link = first->next;
    free(first);
}

work_stream *stream_create(int device) {
    work_stream *fresh = allocate(sizeof *fresh);
    *fresh = (work_stream){.next = streams, .device = device};
    return streams = fresh;
}

void stream_destroy(work_stream *ended) {
    streams_run(ended->device, ended);
    work_stream **link = &streams;
    while (*link != ended)
        link = &(*link)->next;
    *link = ended->next;
    free(ended);
}

void stream_add(work_stream *queue, const work *item) {
    append(queue->capture ? &queue->capture->first : &queue->first, item);
}

bool streams_spoil_captures(void) {
    bool any = false;
    for (work_stream *each = streams; each; each = each->next)
        if (each->capture)
            any = each->capture->spoilt = true;
    return any;
}

work_graph *graph_copy(const work_graph *original) {
    work_graph *copy = allocate(sizeof *copy);
    for (const work *item = original ? original->first : NULL; item; item = item->next)
        append(&copy->first, item);
    return copy;
}

void graph_destroy(work_graph *ended) {
    while (ended->first)
        drop_first(&ended->first);
    free(ended);
}

/* ---- Running --------------------------------------------------------------------------------- */

/* Returns whether the work is finished. */
static bool take_turn(work *item) {
    if (!item->kernel) {
        memmove(item->target, item->source, item->bytes);
        return true;
    }
    if (item->blocks_done == 0)
        item->first_block = emulator_random(item->blocks);
    const uint64_t block = item->first_block + (uint64_t)item->blocks_done * BLOCK_STEP;
    blockIdx = (uint3){(unsigned)(block % item->blocks), 0, 0};
    blockDim = (dim3){item->threads, 1, 1};
    gridDim = (dim3){item->blocks, 1, 1};
    fibers_run_block(item->kernel->call, item->job);
    return ++item->blocks_done == item->blocks;
}

void streams_run(int device, const work_stream *awaited) {
    if (awaited && awaited->held)
        emulator_abort("waiting for a stream that waits for other ranks");
    for (bool busy = true; busy;) {
        busy = false;
        for (work_stream *each = streams; each; each = each->next) {
            if (!each->first || each->device != device || (awaited && each != awaited))
                continue;
            busy = true;
            memory_expose(device);
            if (take_turn(each->first))
                drop_first(&each->first);
        }
    }
    memory_expose(PAGEABLE);
}
