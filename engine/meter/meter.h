#ifndef BH_METER_METER_H
#define BH_METER_METER_H

#include "base/heap.h"
#include "billhook/meter.h"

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

#endif
