/* Where values go along one side of a chart, and which of them get a label. */
#ifndef CLI_REPORT_DRAW_AXIS_H
#define CLI_REPORT_DRAW_AXIS_H

#include <stdbool.h>
#include <stddef.h>

#include "report/phrase.h"

typedef enum scale {
    SCALE_LINEAR,
    SCALE_FROM_ZERO,
    SCALE_WIDE,    /* logarithmic, if the values are not negative and span orders of magnitude */
    SCALE_SPARSITY /* logarithmic in what remains, so that 90% and 99% stand apart */
} scale;

/* What a chart asks for. */
typedef struct axis {
    const char *label;
    unit unit;
    scale scale;
} axis;

/* The values that an axis has to hold. */
typedef struct extent {
    double low;
    double high;
    double least_positive;
} extent;

extent extent_empty(void);
void extent_add(extent *self, double value); /* NaN is ignored */

enum {
    MOST_TICKS = 8
};

typedef struct ruler {
    unit unit;
    scale scale; /* SCALE_WIDE only if it is logarithmic */
    double low;
    double high;
    double ticks[MOST_TICKS];
    size_t tick_count;
} ruler;

/* With `rounded`, a linear ruler goes on to the next tick at either end. */
ruler ruler_make(axis wanted, extent values, bool rounded);

/* From 0 to 100. A value that is off the ruler goes to its end. */
double ruler_place(const ruler *self, double value);

phrase ruler_label(const ruler *self, size_t tick);

#endif
