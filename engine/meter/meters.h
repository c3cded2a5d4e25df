/* A set of named meters, for the files that implement billhook/meter.h. */
#ifndef BH_METER_METERS_H
#define BH_METER_METERS_H

#include "meter/meter.h"
#include "sync/team.h"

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
    bh_team team;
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
