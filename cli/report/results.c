/* What billhook.compare found: its table, and its metric against cost. */
#include <math.h>

#include "report/draw/chart.h"
#include "report/sections.h"

static const char *text_at(json_object *list, size_t index) {
    return json_text(json_object_array_get_idx(list, index));
}

static void draw_table(const canvas *page, json_object *rows) {
    if (json_length(rows) == 0)
        return;
    json_object *headings = json_object_array_get_idx(rows, 0);
    html(page, "<div class=\"runs\"><table><thead><tr>");
    for (size_t i = 0; i < json_length(headings); i++)
        html(page, "<th class=\"%s\">%s</th>", i ? "" : "words", text_at(headings, i));
    html(page, "</tr></thead><tbody>\n");
    for (size_t row = 1; row < json_length(rows); row++) {
        json_object *cells = json_object_array_get_idx(rows, row);
        html(page, "<tr>");
        for (size_t i = 0; i < json_length(cells) && i < json_length(headings); i++)
            if (i == 0)
                html(page, "<th scope=\"row\">%s</th>", text_at(cells, i));
            else
                html(page, "<td data-column=\"%s\">%s</td>", text_at(headings, i),
                     text_at(cells, i));
        html(page, "</tr>\n");
    }
    html(page, "</tbody></table></div>\n");
}

/* One policy's means, and the edges of the band around them. */
typedef struct curve {
    point points[3][MOST_POINTS];
    series mean, low, high;
} curve;

static void read_curve(curve *self, json_object *results, const char *cost) {
    self->mean = (series){.points = self->points[0]};
    self->low = (series){.points = self->points[1]};
    self->high = (series){.points = self->points[2]};
    for (size_t i = 0; i < json_length(results) && i < MOST_POINTS; i++) {
        json_object *result = json_object_array_get_idx(results, i);
        const double x = member_number(result, cost);
        const double mean = member_number(result, "mean");
        const double deviation = member_number(result, "deviation");
        if (isnan(x))
            continue;
        size_t at = self->mean.count;
        for (; at > 0 && self->mean.points[at - 1].x > x; at--) /* times need not be in order */
            for (size_t each = 0; each < 3; each++)
                self->points[each][at] = self->points[each][at - 1];
        self->mean.points[at] = (point){x, mean};
        self->low.points[at] = (point){x, mean - deviation};
        self->high.points[at] = (point){x, mean + deviation};
        self->low.count = self->high.count = ++self->mean.count;
    }
}

static void draw_against(const canvas *page, json_object *event, const char *cost, axis x,
                         curve *curves) {
    chart drawn = {.title = member_text(event, "metric"),
                   .note = "Means over the seeds, and one standard deviation.",
                   .x = x};
    member each = members_of(json_member(event, "results"));
    for (size_t i = 0; i < MOST_CURVES && member_next(&each); i++) {
        read_curve(&curves[i], each.value, cost);
        if (curves[i].mean.count > 1)
            chart_add(&drawn, (trace){each.name, &curves[i].high, .shape = SHAPE_BAND, .colour = i,
                                      .floor = &curves[i].low});
    }
    each = members_of(json_member(event, "results"));
    for (size_t i = 0; i < MOST_CURVES && member_next(&each); i++)
        chart_add(&drawn, (trace){each.name, &curves[i].mean, .colour = i});
    chart_draw(page, &drawn);
}

bool draw_results(const canvas *page, json_object *event) {
    curve *curves = calloc(MOST_CURVES, sizeof *curves);
    if (!curves)
        return false;
    html(page, "<section><h2>Comparison</h2>\n");
    draw_table(page, json_member(event, "table"));
    json_object *notes = json_member(event, "notes");
    for (size_t i = 0; i < json_length(notes); i++)
        html(page, "<p class=\"aside\">%s</p>\n", text_at(notes, i));
    html(page, "<div class=\"charts results\">\n");
    draw_against(page, event, "cost", (axis){"samples trained", .unit = UNIT_COUNT}, curves);
    draw_against(page, event, "seconds", (axis){.label = "seconds"}, curves);
    html(page, "</div>\n</section>\n");
    free(curves);
    return true;
}
