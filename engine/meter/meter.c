#include "meter/meters.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/sized.h"
#include "base/smaller.h"

/* The place in the ring of the index-th oldest value, for an index up to `room`. */
static size_t place_of(const bh_meter *meter, size_t index) {
    const size_t place = meter->oldest + index;
    return place < meter->room ? place : place - meter->room;
}

static double value_at(const bh_meter *meter, size_t index) {
    return meter->values[place_of(meter, index)];
}

static bool make_room(bh_meter *meter, size_t wanted) {
    const size_t room = bh_smaller(wanted, meter->window);
    if (room <= meter->room)
        return true;
    double *values =
        room < SIZE_MAX / 32 ? bh_alloc(&meter->heap, 2 * room * sizeof *values) : NULL;
    if (!values)
        return false;
    for (size_t i = 0; i < meter->held; i++)
        values[i] = value_at(meter, i);
    bh_free(meter->values);
    meter->values = values;
    meter->room = room;
    meter->oldest = 0;
    return true;
}

static void push(bh_meter *meter, double value) {
    meter->values[place_of(meter, meter->held)] = value;
    if (meter->held < meter->room)
        meter->held++;
    else
        meter->oldest = place_of(meter, 1);
}

bh_status bh_meter_open(int64_t window, bh_meter **meter, bh_error *error) {
    if (!meter)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the place for the new meter is NULL");
    *meter = NULL;
    if (window < 1)
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "a meter's window must hold at least 1 value, not %" PRId64, window);
    bh_meter *fresh = bh_heap_owner_new(sizeof *fresh);
    if (fresh)
        fresh->window = (size_t)window;
    if (!fresh || !make_room(fresh, BH_DEFAULT_WINDOW)) {
        bh_meter_close(fresh);
        return BH_FAIL_MEMORY(error, "opening a meter");
    }
    *meter = fresh;
    return BH_OK;
}

void bh_meter_close(bh_meter *meter) {
    if (!meter)
        return;
    bh_free(meter->values);
    bh_heap_owner_free(meter);
}

bh_status bh_meter_update(bh_meter *meter, double value, double n) {
    if (meter->held == meter->room && !make_room(meter, 2 * meter->room))
        return BH_ERROR_MEMORY;
    push(meter, value);
    const double amount = n == 0 ? 0 : value * n; /* the mean of an empty batch is often NaN */
    meter->own = (bh_sums){meter->own.count + n, meter->own.total + amount};
    meter->all = (bh_sums){meter->all.count + n, meter->all.total + amount};
    return BH_OK;
}

static int by_value(const void *left, const void *right) {
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

static void read_window(bh_meter *meter, bh_reading *reading) {
    const size_t held = meter->held;
    double *sorted = meter->values + meter->room;
    double sum = 0;
    bool any_nan = false;
    for (size_t i = 0; i < held; i++) {
        sorted[i] = value_at(meter, i);
        sum += sorted[i];
        any_nan |= isnan(sorted[i]) != 0;
    }
    reading->latest = sorted[held - 1];
    if (any_nan)
        return;
    qsort(sorted, held, sizeof *sorted, by_value);
    reading->max = sorted[held - 1];
    reading->median = sorted[(held - 1) / 2];
    reading->window_mean = sum / (double)held;
}

bh_reading bh_meter_reading(bh_meter *meter) {
    bh_reading reading = {
        .held = (int64_t)meter->held,
        .latest = NAN,
        .max = NAN,
        .window_mean = NAN,
        .median = NAN,
        .count = meter->all.count,
        .total = meter->all.total,
        .mean = meter->all.count != 0 ? meter->all.total / meter->all.count : NAN,
        .own_count = meter->own.count,
        .own_total = meter->own.total,
    };
    if (meter->held > 0)
        read_window(meter, &reading);
    return reading;
}

bh_status bh_meter_read(bh_meter *meter, bh_reading *reading) {
    BH_TRY(bh_sized_check(reading, "bh_reading", NULL));
    const bh_reading now = bh_meter_reading(meter);
    bh_sized_write(reading, &now, sizeof now);
    return BH_OK;
}

int64_t bh_meter_values(const bh_meter *meter, double *values, int64_t capacity) {
    const size_t count = values && capacity > 0 ? bh_smaller((size_t)capacity, meter->held) : 0;
    for (size_t i = 0; i < count; i++)
        values[i] = value_at(meter, meter->held - count + i);
    return (int64_t)meter->held;
}

bh_status bh_meter_restore(bh_meter *meter, const bh_reading *reading, const double *values) {
    bh_reading given = BH_READING_INIT;
    BH_TRY(bh_sized_read(&given, sizeof given, reading, "bh_reading", NULL));
    if (given.held < 0 || (given.held > 0 && !values))
        return BH_ERROR_ARGUMENT;
    if (!make_room(meter, (size_t)given.held))
        return BH_ERROR_MEMORY;
    meter->held = meter->oldest = 0;
    for (int64_t i = 0; i < given.held; i++)
        push(meter, values[i]);
    meter->own = (bh_sums){given.own_count, given.own_total};
    meter->all = (bh_sums){given.count, given.total};
    return BH_OK;
}
