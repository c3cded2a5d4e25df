#include "support/wire.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"

void wire_open(wire *line, int32_t ranks) {
    *line = (wire){.ranks = ranks};
    for (int32_t rank = 0; rank < ranks; rank++)
        line->ends[rank].line = line;
    pthread_mutex_init(&line->lock, NULL);
    pthread_cond_init(&line->changed, NULL);
}

void wire_close(wire *line) {
    pthread_cond_destroy(&line->changed);
    pthread_mutex_destroy(&line->lock);
}

void wire_set_gone(wire *line, int32_t rank, bool gone) {
    pthread_mutex_lock(&line->lock);
    line->ends[rank].gone = gone;
    pthread_cond_broadcast(&line->changed);
    pthread_mutex_unlock(&line->lock);
}

/* ---- The last rank to arrive does the work for all ------------------------------------------- */

static bool all_ask_for(const wire *line, const wire_request *wanted) {
    for (int32_t rank = 0; rank < line->ranks; rank++) {
        const wire_request *request = line->ends[rank].request;
        if (!request || request->kind != wanted->kind || request->size != wanted->size ||
            request->root != wanted->root)
            return false;
    }
    return true;
}

static void reduce(wire *line, size_t count) {
    for (size_t i = 0; i < count; i++) {
        float largest = -INFINITY;
        for (int32_t rank = 0; rank < line->ranks; rank++)
            largest = fmaxf(largest, ((float *)line->ends[rank].request->target)[i]);
        for (int32_t rank = 0; rank < line->ranks; rank++)
            if (!line->ends[rank].deaf)
                ((float *)line->ends[rank].request->target)[i] = largest;
    }
    line->traffic.reductions++;
    line->traffic.reduced += count;
}

static void deliver(wire *line, const wire_request *request) {
    const size_t size = request->size;
    for (int32_t to = 0; to < line->ranks; to++) {
        char *target = line->ends[to].request->target;
        for (int32_t from = 0; from < line->ranks; from++)
            if (request->kind == WIRE_GATHER)
                memcpy(target + (size_t)from * size, line->ends[from].request->source, size);
            else if (from == request->root)
                memmove(target, line->ends[from].request->target, size);
    }
    line->traffic.messages++;
    if (size > line->traffic.largest)
        line->traffic.largest = size;
}

static void complete(wire *line, const wire_request *request) {
    if (request->kind == WIRE_REDUCE)
        reduce(line, request->size);
    else
        deliver(line, request);
    for (int32_t rank = 0; rank < line->ranks; rank++)
        line->ends[rank].request = NULL;
    pthread_cond_broadcast(&line->changed);
}

/* ---- The others wait ------------------------------------------------------------------------- */

static bh_status check_hope(const wire *line, bh_error *error) {
    int32_t waiting = 0;
    for (int32_t rank = 0; rank < line->ranks; rank++) {
        if (line->ends[rank].gone)
            return BH_FAIL(error, BH_ERROR_TRANSPORT, "rank %d has skipped an exchange", rank);
        waiting += line->ends[rank].request != NULL;
    }
    if (waiting == line->ranks)
        return BH_FAIL(error, BH_ERROR_TRANSPORT, "the ranks are in different exchanges");
    return BH_OK;
}

static bh_status await(wire_end *end, bh_error *error) {
    wire *line = end->line;
    const double time = bh_clock() + fmin(end->seconds, 1e6);
    const struct timespec deadline = {(time_t)time, (long)(fmod(time, 1) * 1e9)};
    while (end->request) {
        BH_TRY(check_hope(line, error));
        const int woken =
            pthread_cond_clockwait(&line->changed, &line->lock, CLOCK_MONOTONIC, &deadline);
        if (woken == ETIMEDOUT && end->request)
            return BH_FAIL(error, BH_ERROR_TRANSPORT, "no answer within %g s", end->seconds);
    }
    return BH_OK;
}

static bh_status exchange(wire_end *end, wire_request request, double seconds, bh_error *error) {
    wire *line = end->line;
    if (++end->calls == end->breaks_at)
        return BH_FAIL(error, BH_ERROR_TRANSPORT, "the wire is cut");
    pthread_mutex_lock(&line->lock);
    end->seconds = seconds;
    end->longest = fmax(end->longest, seconds);
    end->request = &request;
    if (all_ask_for(line, &request))
        complete(line, &request);
    const bh_status status = await(end, error);
    end->request = NULL;
    pthread_mutex_unlock(&line->lock);
    return status;
}

static bh_status reduce_max(void *end, float *values, size_t count, double seconds,
                            bh_error *error) {
    return exchange(end, (wire_request){WIRE_REDUCE, NULL, values, count, 0}, seconds, error);
}

static bh_status gather(void *end, const void *mine, void *all, size_t size, double seconds,
                        bh_error *error) {
    return exchange(end, (wire_request){WIRE_GATHER, mine, all, size, 0}, seconds, error);
}

static bh_status broadcast(void *end, void *bytes, size_t size, int32_t root, double seconds,
                           bh_error *error) {
    return exchange(end, (wire_request){WIRE_BROADCAST, NULL, bytes, size, root}, seconds, error);
}

bh_transport wire_transport(wire *line, int32_t rank) {
    return (bh_transport){
        .size = sizeof(bh_transport),
        .rank = rank,
        .ranks = line->ranks,
        .user = &line->ends[rank],
        .reduce_max = reduce_max,
        .gather = gather,
        .broadcast = broadcast,
    };
}
