/* A transport between the threads of one process. It is stricter than a real one: an exchange fails
 * at once if the ranks disagree on its kind or size, or if one has gone home without it. */
#ifndef BH_TESTS_WIRE_H
#define BH_TESTS_WIRE_H

#include <pthread.h>

#include "billhook.h"

enum {
    MAX_RANKS = 4
};

/* The exchanges that were completed. */
typedef struct wire_traffic {
    int reductions;
    size_t reduced; /* values, in all */
    int messages;   /* gathers and broadcasts */
    size_t largest; /* bytes that one rank put into one of those */
} wire_traffic;

typedef struct wire_request {
    enum {
        WIRE_REDUCE,
        WIRE_GATHER,
        WIRE_BROADCAST
    } kind;
    const void *source;
    void *target;
    size_t size;
    int32_t root;
} wire_request;

typedef struct wire_end {
    struct wire *line;
    const wire_request *request; /* while this rank waits */
    bool gone;
    int calls;      /* that this rank has made */
    double seconds; /* that its latest call was given */
    double longest; /* that any was */

    /* Faults, for a test to set. */
    int breaks_at; /* the call that fails, counted as `calls` is; 0 for none */
    bool deaf;     /* reductions leave this rank's values as they are */
} wire_end;

typedef struct wire {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int32_t ranks;
    wire_end ends[MAX_RANKS];
    wire_traffic traffic;
} wire;

void wire_open(wire *line, int32_t ranks);
void wire_close(wire *line);

bh_transport wire_transport(wire *line, int32_t rank);

/* Says whether a rank has returned from the call that the others are still in. */
void wire_set_gone(wire *line, int32_t rank, bool gone);

#endif
