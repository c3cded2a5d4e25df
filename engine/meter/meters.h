/* A meter and a set of named ones, for the files that implement billhook/meter.h. */
#ifndef BH_METER_METERS_H
#define BH_METER_METERS_H

#include "base/heap.h"
#include "billhook/meter.h"
#include "sync/ranks.h"

typedef struct bh_sums {
    double count;
    double total;
} bh_sums;

struct bh_meter {
    bh_heap heap;
    size_t window;
    double *values; /* a ring of `room` values, then as much space to sort them in */
    size_t room;
    size_t held;
    size_t oldest;

    /* A sync works `all` out anew from the ranks' `own`, which is why it can be repeated. */
    bh_sums own;
    bh_sums all;
};

bh_reading bh_meter_reading(bh_meter *meter);

/* What a rank sends in a sync's first gather. Every rank has made room for it in advance. */
typedef struct bh_meter_report {
    uint64_t size; /* of its entries; if they do not fit here, a second gather has them */
    char entries[4000];
} bh_meter_report;

typedef struct bh_named_meter {
    char name[BH_MAX_METER_NAME + 1];
    bh_meter *meter;
    bool owned;
    bh_sums synced; /* while a sync adds up; a meter may be listed under two names */
} bh_named_meter;

struct bh_meters {
    bh_heap heap;
    bh_ranks ranks;
    bh_meter_report *reports; /* by rank */
    bh_named_meter *listed;
    size_t count;
    size_t room;
    bh_error error;
};

/* The place of a name in the list, or its length if the name is not there. */
size_t bh_meters_find(const bh_meters *meters, const char *name);

/* Drops all meters after the first `count`. */
void bh_meters_truncate(bh_meters *meters, size_t count);

#endif
