#include "report/draw/chart.h"

#include <math.h>

#include "report/draw/notices.h"

enum {
    MOST_DOTS = 32, /* a longer line has none, and more bars have no gaps */
    DASH_PATTERNS = 4
};

static const char *const shape_names[] = {"line", "line dashes", "band", "bars", "bars pale"};

typedef struct plot {
    const canvas *page;
    const chart *chart;
    ruler x;
    ruler y;
} plot;

/* The points of a series that get drawn. */
typedef struct outline {
    point points[MOST_POINTS];
    size_t count;
} outline;

void chart_add(chart *self, trace added) {
    if (self->count < MOST_TRACES && !isnan(series_mean(added.values)))
        self->traces[self->count++] = added;
}

static bool is_bars(const trace *drawn) {
    return drawn->shape == SHAPE_BARS || drawn->shape == SHAPE_REMAINDER;
}

static void measure(const series *values, double margin, extent *x, extent *y) {
    for (size_t i = 0; values && i < values->count; i++)
        if (!isnan(values->points[i].y)) {
            extent_add(x, values->points[i].x - margin);
            extent_add(x, values->points[i].x + margin);
            extent_add(y, values->points[i].y);
        }
}

static plot lay_out(const canvas *page, const chart *self) {
    extent x = extent_empty();
    extent y = extent_empty();
    for (const trace *each = self->traces; each < self->traces + self->count; each++) {
        measure(each->values, is_bars(each) ? 0.5 : 0, &x, &y);
        measure(each->floor, 0, &x, &y);
        if (each->shape == SHAPE_REMAINDER)
            extent_add(&y, self->whole);
    }
    if (self->marked)
        extent_add(&x, self->by_cost ? self->marked->now.cost : self->marked->now.step);
    return (plot){page, self, ruler_make(self->x, x, false), ruler_make(self->y, y, true)};
}

/* ---- Shapes ---------------------------------------------------------------------------------- */

static double across(const plot *self, double x) {
    return ruler_place(&self->x, x);
}

static double down(const plot *self, double y) {
    return 100 - ruler_place(&self->y, y);
}

/* Where the pointer finds a value. That of a remainder is in the middle of its bar. */
static double tip_of(const plot *self, const trace *drawn, double y) {
    return down(self, drawn->shape == SHAPE_REMAINDER ? self->chart->whole - y / 2 : y);
}

static outline outline_of(const plot *self, const series *values) {
    outline made;
    made.count = series_thin(values, made.points, self->page->points);
    return made;
}

static void draw_band(const plot *self, const outline *top, const outline *floor) {
    const char *pen = "M";
    html(self->page, "<path class=\"area\" d=\"");
    for (size_t i = 0; i < top->count + floor->count; i++) {
        const point at =
            i < top->count ? top->points[i] : floor->points[floor->count - 1 - (i - top->count)];
        if (!isnan(at.y)) {
            html(self->page, "%s%g %g", pen, across(self, at.x), down(self, at.y));
            pen = " ";
        }
    }
    html(self->page, "z\"/>");
}

static void draw_bars(const plot *self, const trace *drawn, const outline *bars) {
    const bool hanging = drawn->shape == SHAPE_REMAINDER;
    const double base = hanging ? self->chart->whole : 0;
    const double gap = bars->count <= MOST_DOTS ? 0.08 : 0;
    html(self->page, "<path class=\"area\" d=\"");
    for (size_t i = 0; i < bars->count; i++) {
        const point *bar = &bars->points[i];
        const double left = i > 0 ? (bar[-1].x + bar->x) / 2 : bar->x - 0.5;
        const double right = i + 1 < bars->count ? (bar->x + bar[1].x) / 2 : bar->x + 0.5;
        if (bar->y > 0)
            html(self->page, "M%g %gV%gH%gV%gz", across(self, left + gap), down(self, base),
                 down(self, hanging ? base - bar->y : bar->y), across(self, right - gap),
                 down(self, base));
    }
    html(self->page, "\"/>");
}

/* A dot is a line without length, so that it stays round when the chart is stretched. */
static void draw_dots(const plot *self, const outline *line) {
    html(self->page, "<path class=\"dots\" d=\"");
    for (size_t i = 0; i < line->count; i++) {
        const point *at = &line->points[i];
        const bool alone = (i == 0 || isnan(at[-1].y)) && (i + 1 == line->count || isnan(at[1].y));
        if (!isnan(at->y) && (alone || (line->count <= MOST_DOTS && self->chart->count <= COLOURS)))
            html(self->page, "M%g %gh0", across(self, at->x), down(self, at->y));
    }
    html(self->page, "\"/>");
}

/* Every trace has this path, if unseen: report.js pairs its corners with the values. */
static void draw_spine(const plot *self, const trace *drawn, const outline *line) {
    html(self->page, "<path class=\"spine\" d=\"");
    for (size_t i = 0; i < line->count; i++)
        if (!isnan(line->points[i].y))
            html(self->page, "%s%g %g", i > 0 && !isnan(line->points[i - 1].y) ? " " : "M",
                 across(self, line->points[i].x), tip_of(self, drawn, line->points[i].y));
    html(self->page, "\" data-values=\"");
    const char *separator = "";
    for (const point *at = line->points; at < line->points + line->count; at++) {
        if (isnan(at->y))
            continue;
        html(self->page, "%s%s=", separator, phrase_number(at->x, self->x.unit).text);
        if (drawn->floor)
            html(self->page, "%s to ",
                 phrase_number(series_at(drawn->floor, at->x), self->y.unit).text);
        html(self->page, "%s", phrase_number(at->y, self->y.unit).text);
        if (is_bars(drawn) && self->chart->whole > 0)
            html(self->page, " (%s)", phrase_number(at->y / self->chart->whole, UNIT_SHARE).text);
        separator = ";";
    }
    html(self->page, "\"/>");
}

static void draw_trace(const plot *self, const trace *drawn) {
    const outline line = outline_of(self, drawn->values);
    html(self->page, "<g class=\"%s c%zu d%zu\" data-label=\"%s\" data-detail=\"%s\">",
         shape_names[drawn->shape], drawn->colour % COLOURS,
         drawn->colour / COLOURS % DASH_PATTERNS, drawn->label, drawn->detail ? drawn->detail : "");
    if (drawn->shape == SHAPE_BAND) {
        const outline floor = outline_of(self, drawn->floor);
        draw_band(self, &line, &floor);
    } else if (is_bars(drawn)) {
        draw_bars(self, drawn, &line);
    } else if (drawn->shape == SHAPE_LINE || line.count == 1) {
        draw_dots(self, &line);
    }
    draw_spine(self, drawn, &line);
    html(self->page, "</g>\n");
}

/* ---- Around the shapes ----------------------------------------------------------------------- */

static size_t widest_label(const ruler *labelled) {
    size_t widest = 0;
    for (size_t i = 0; i < labelled->tick_count; i++) {
        const size_t width = strlen(ruler_label(labelled, i).text);
        widest = width > widest ? width : widest;
    }
    return widest;
}

static void draw_ticks(const plot *self) {
    for (size_t i = 0; i < self->y.tick_count; i++)
        html(self->page, "<div class=\"y\" style=\"top:%g%%\"><span>%s</span></div>",
             down(self, self->y.ticks[i]), ruler_label(&self->y, i).text);
    const size_t stride = self->x.tick_count * widest_label(&self->x) > 32 ? 2 : 1;
    for (size_t i = 0; i < self->x.tick_count; i += stride)
        html(self->page, "<span class=\"x\" style=\"left:%g%%\">%s</span>",
             across(self, self->x.ticks[i]), ruler_label(&self->x, i).text);
}

static void draw_annotations(const plot *self) {
    const chart *drawn = self->chart;
    if (drawn->level_label)
        html(self->page, "<div class=\"level\" style=\"top:%g%%\"></div>",
             down(self, drawn->level));
    if (drawn->highlight_label)
        html(self->page, "<i class=\"spot\" style=\"left:%g%%;top:%g%%\"></i>",
             across(self, drawn->highlight.x), down(self, drawn->highlight.y));
    if (drawn->marked)
        draw_marks(self->page, drawn->marked, &self->x, drawn->by_cost);
}

void draw_swatch(const canvas *page, shape form, size_t colour) {
    const bool line = form == SHAPE_LINE || form == SHAPE_DASHES;
    html(page,
         "<svg class=\"swatch %s c%zu d%zu\" aria-hidden=\"true\"><path class=\"%s\" "
         "d=\"%s\"/></svg>",
         shape_names[form], colour % COLOURS, colour / COLOURS % DASH_PATTERNS,
         line ? "spine" : "area", line ? "M1 5H19" : "M4 0H16V10H4z");
}

static void draw_legend(const canvas *page, const chart *self) {
    html(page, "<ul class=\"legend\">");
    for (size_t i = 0; i < self->count; i++) {
        const trace *each = &self->traces[i];
        bool known = self->count == 1 && strcmp(each->label, self->title) == 0;
        for (size_t before = 0; before < i; before++)
            known |= strcmp(self->traces[before].label, each->label) == 0;
        if (known)
            continue;
        html(page, "<li data-label=\"%s\">", each->label);
        draw_swatch(page, each->shape, each->colour);
        html(page, "%s</li>", each->label);
    }
    if (self->level_label)
        html(page, "<li><i class=\"level\"></i>%s</li>", self->level_label);
    if (self->highlight_label)
        html(page, "<li><i class=\"spot\"></i>%s</li>", self->highlight_label);
    html(page, "</ul>");
}

void chart_draw(const canvas *page, const chart *self) {
    if (self->count == 0)
        return;
    const plot laid = lay_out(page, self);
    html(page, "<figure><figcaption><h4>%s</h4><p>%s%s</p></figcaption>\n", self->title,
         self->note ? self->note : "", laid.y.scale == SCALE_WIDE ? " Logarithmic scale." : "");
    html(page, "<div class=\"plot\" style=\"--label-width:%zuch\" data-x=\"%s\" tabindex=\"0\">",
         widest_label(&laid.y), self->x.label);
    draw_ticks(&laid);
    html(page,
         "\n<svg viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\" role=\"img\" "
         "aria-label=\"%s by %s\">\n",
         self->title, self->x.label);
    for (size_t i = 0; i < self->count; i++)
        draw_trace(&laid, &self->traces[i]);
    html(page, "</svg>");
    draw_annotations(&laid);
    html(page, "<span class=\"x-label\">%s</span></div>\n", self->x.label);
    draw_legend(page, self);
    html(page, "</figure>\n");
}
