/* Charts of lines, bands and bars. Shapes are an SVG that stretches, and labels are HTML placed by
 * percentages, so a chart fits any width without a script, and its text keeps its size. */
#ifndef CLI_REPORT_DRAW_CHART_H
#define CLI_REPORT_DRAW_CHART_H

#include "report/draw/axis.h"
#include "report/draw/html.h"
#include "report/log/run_log.h"

enum {
    MOST_TRACES = 100,
    COLOURS = 7 /* after these come the same with dashes */
};

typedef enum shape {
    SHAPE_LINE,
    SHAPE_DASHES,
    SHAPE_BAND,      /* down to `floor` */
    SHAPE_BARS,      /* up from zero */
    SHAPE_REMAINDER, /* pale bars, down from the chart's `whole` */
} shape;

typedef struct trace {
    const char *label;
    const series *values;
    shape shape;
    size_t colour;
    const series *floor;
    const char *detail; /* NULL, or what tells it from others that share its label */
} trace;

typedef struct chart {
    const char *title;
    const char *note; /* may be NULL */
    axis x;
    axis y;
    double whole;

    const run_log *marked; /* whose notices to show, or NULL */
    bool by_cost;          /* and not by step */

    /* Each is shown if it has a label. */
    const char *level_label;
    double level;
    const char *highlight_label;
    point highlight;

    trace traces[MOST_TRACES];
    size_t count;
} chart;

/* Leaves out a trace without values. */
void chart_add(chart *self, trace added);

/* Draws nothing without traces. */
void chart_draw(const canvas *page, const chart *self);

/* A sample of a line, for a legend. */
void draw_swatch(const canvas *page, shape form, size_t colour);

#endif
