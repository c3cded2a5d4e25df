#include "report/draw/axis.h"

#include <math.h>

static const double WIDE_RATIO = 200;
static const double MOST_DECADES = 8;
static const double NEAR = 1e-9; /* lets a tick that is off by a rounding error count */

extent extent_empty(void) {
    return (extent){INFINITY, -INFINITY, INFINITY};
}

void extent_add(extent *self, double value) {
    self->low = fmin(self->low, value);
    self->high = fmax(self->high, value);
    if (value > 0)
        self->least_positive = fmin(self->least_positive, value);
}

static void add_tick(ruler *self, double value) {
    if (self->tick_count < MOST_TICKS)
        self->ticks[self->tick_count++] = value + 0.0;
}

/* 1, 2 or 5 times a power of ten. */
static double round_step(double least) {
    const double power = pow(10, floor(log10(least)));
    const double factor = least / power - NEAR;
    return power * (factor <= 1 ? 1 : factor <= 2 ? 2 : factor <= 5 ? 5 : 10);
}

static void rule_linearly(ruler *self, bool rounded) {
    const double size = fmax(fabs(self->low), fabs(self->high));
    if (self->high - self->low <= fmax(size * NEAR, 1e-300)) {
        const double margin = self->unit == UNIT_COUNT || size < 1e-290 ? 1 : size / 10;
        self->low = self->low == 0 ? 0 : self->low - margin;
        self->high += fmax(margin, size * NEAR);
    }
    const double step =
        fmax(round_step((self->high - self->low) / 6), self->unit == UNIT_COUNT ? 1 : 0);
    if (rounded) {
        self->low = floor(self->low / step + NEAR) * step;
        self->high = ceil(self->high / step - NEAR) * step;
    }
    const double first = ceil(self->low / step - NEAR);
    for (int i = 0; i < MOST_TICKS && first + i <= self->high / step + NEAR; i++)
        add_tick(self, (first + i) * step);
}

static void rule_by_decades(ruler *self, double least_positive) {
    const double top = ceil(log10(self->high));
    const int decades = (int)fmin(top - floor(log10(least_positive)), MOST_DECADES);
    self->low = pow(10, top - decades);
    self->high = pow(10, top);
    for (int down = 0; down <= decades; down += decades > 5 ? 2 : 1)
        add_tick(self, pow(10, top - down));
}

static void rule_by_sparsity(ruler *self) {
    static const double near[] = {0, 0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 1};
    static const double far[] = {0, 0.9, 0.99, 0.999, 0.9999, 1};
    self->low = 0;
    self->high = fmin(self->high, 0.99999);
    for (const double *tick = self->high < 0.995 ? near : far; *tick <= self->high + 1e-4; tick++)
        if (*tick < 1)
            add_tick(self, *tick);
        else
            break;
}

ruler ruler_make(axis wanted, extent values, bool rounded) {
    if (wanted.scale == SCALE_FROM_ZERO || values.low > values.high)
        extent_add(&values, 0);
    ruler self = {.unit = wanted.unit, .low = values.low, .high = values.high};
    if (wanted.scale == SCALE_WIDE && values.low >= 0 && values.high > 1e-290 &&
        values.high > WIDE_RATIO * values.least_positive) {
        self.scale = SCALE_WIDE;
        rule_by_decades(&self, values.least_positive);
    } else if (wanted.scale == SCALE_SPARSITY && values.high > 0.85) {
        self.scale = SCALE_SPARSITY;
        rule_by_sparsity(&self);
    } else {
        rule_linearly(&self, rounded);
    }
    return self;
}

static double stretched(const ruler *self, double value) {
    if (self->scale == SCALE_WIDE)
        return log(value);
    return self->scale == SCALE_SPARSITY ? -log1p(-value) : value;
}

double ruler_place(const ruler *self, double value) {
    const double low = stretched(self, self->low);
    const double length = stretched(self, self->high) - low;
    const double within = stretched(self, fmin(fmax(value, self->low), self->high)) - low;
    return length > 0 ? 100 * within / length : 50;
}

phrase ruler_label(const ruler *self, size_t tick) {
    static const char *const suffixes[] = {"", "k", "M", "G", "T"};
    const double value = self->ticks[tick];
    if (self->unit == UNIT_SHARE)
        return phrase_of("%.10g%%", 100 * value);
    const double size = self->scale == SCALE_WIDE ? value : fmax(fabs(self->low), fabs(self->high));
    if (value != 0 && size >= 1e4 && size < 1e15) {
        const int thousands = (int)(log10(size) / 3);
        return phrase_of("%.10g%s", value / pow(1000, thousands), suffixes[thousands]);
    }
    if (self->scale == SCALE_WIDE && value < 0.005)
        return phrase_of("1e%.0f", log10(value));
    return phrase_of("%.10g", value);
}
