/* Work that waits on streams or in graphs, and running it. */
#ifndef BH_TESTS_EMULATOR_STREAMS_H
#define BH_TESTS_EMULATOR_STREAMS_H

#include <stdbool.h>
#include <stddef.h>

typedef struct kernel {
    const void *address;
    void (*call)(const void *job);
    size_t job_bytes;
    unsigned max_threads;
} kernel;

void kernels_register(kernel entry);
const kernel *kernels_find(const void *address); /* or NULL */

/* A launch; or a copy, if it has no kernel. */
typedef struct work {
    struct work *next;
    const kernel *kernel;
    unsigned blocks;
    unsigned threads;
    unsigned blocks_done;
    unsigned first_block;
    _Alignas(16) char job[512];
    void *target;
    const void *source;
    size_t bytes;
} work;

/* CUDA's handles point to these. A graph that is ready to launch is a graph too. */
typedef struct CUgraph_st {
    work *first;
    bool spoilt;
} work_graph;

typedef struct CUstream_st {
    struct CUstream_st *next;
    int device;
    work *first;
    work_graph *capture; /* or NULL */
    bool held;           /* by a kernel that waits for other ranks */
} work_stream;

work_stream *stream_create(int device);
void stream_destroy(work_stream *ended);

/* Adds a copy of the work to the stream, or to the graph that it is capturing. */
void stream_add(work_stream *queue, const work *item);

/* Finishes the work of one stream, or with NULL of all the device's, taking turns block by block.
 */
void streams_run(int device, const work_stream *awaited);

/* Spoils every capture that is under way, and says whether there was one. */
bool streams_spoil_captures(void);

work_graph *graph_copy(const work_graph *original); /* of NULL: an empty one */
void graph_destroy(work_graph *ended);

#endif
