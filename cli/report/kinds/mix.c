/* Runs of a mixer, which chooses the source of each step. */
#include <math.h>

#include "report/kinds/kind.h"

enum {
    MOST_SOURCES = 3 * COLOURS
};

/* ---- Events ---------------------------------------------------------------------------------- */

static position locate(json_object *event) {
    const double step = fmax(member_number(event, "step"), 0);
    return (position){step, step};
}

static phrase figure_of(const char *field, const char *source) {
    return phrase_of("%s of %s", field, source);
}

static void take_source(run_log *self, json_object *source) {
    const char *name = member_text(source, "name");
    const double step = self->now.step;
    /* A chance holds until it is changed, so its line is level up to the step before. */
    const series *chance = series_set_get(&self->parts, name);
    if (chance->count > 0 && chance->points[chance->count - 1].x < step - 1)
        run_log_put(self, &self->parts, name, step - 1, series_last(chance));
    run_log_put(self, &self->parts, name, step, member_number(source, "chance"));
    run_log_put(self, &self->figures, figure_of("taken", name).text, step,
                member_number(source, "taken"));
    run_log_put(self, &self->figures, figure_of("loss", name).text, step,
                member_number(source, "loss"));
}

static void handle_position(run_log *self, json_object *event) {
    run_log_move(self, event, locate(event));
    json_object *sources = json_member(event, "sources");
    for (size_t i = 0; i < json_length(sources); i++)
        take_source(self, json_object_array_get_idx(sources, i));
}

static void handle_weights(run_log *self, json_object *event) {
    run_log_decide(self, event, locate(event));
    handle_position(self, event);
}

/* A mixer without a script makes no decisions, and its start is all that tells its weights. */
static void handle_later(run_log *self, json_object *event) {
    if (self->parts.count == 0 && self->now.step == 0)
        handle_position(self, self->settings);
    self->begun = true;
    handle_position(self, event);
}

static void handle_done(run_log *self, json_object *event) {
    handle_later(self, event);
    self->done = true;
}

/* ---- The summary ----------------------------------------------------------------------------- */

static phrase format_sources(const run_log *self) {
    const double count = (double)json_length(json_member(self->settings, "sources"));
    return phrase_number(fmax(count, (double)self->parts.count), UNIT_COUNT);
}

/* ---- Charts ---------------------------------------------------------------------------------- */

/* Without a field, it draws the chances. */
static void draw_sources(const canvas *page, const run_log *self, const char *title,
                         const char *field, axis y) {
    const phrase note = phrase_of("The first %d of %zu sources.", MOST_SOURCES, self->parts.count);
    chart drawn =
        chart_by_step(self, title, self->parts.count > MOST_SOURCES ? note.text : NULL, y);
    for (size_t i = 0; i < self->parts.count && i < MOST_SOURCES; i++) {
        const series *chance = self->parts.items[i];
        const series *values =
            field ? run_log_figure(self, figure_of(field, chance->name).text) : chance;
        chart_add(&drawn, (trace){chance->name, values, .colour = i});
    }
    chart_draw(page, &drawn);
}

static void draw(const canvas *page, const run_log *self) {
    draw_sources(page, self, "Chance of each source", NULL,
                 (axis){.unit = UNIT_SHARE, .scale = SCALE_FROM_ZERO});
    draw_sources(page, self, "Steps taken from each source", "taken",
                 (axis){.unit = UNIT_COUNT, .scale = SCALE_FROM_ZERO});
    draw_sources(page, self, "Loss of each source", "loss", (axis){.scale = SCALE_WIDE});
}

const run_kind mix_kind = {
    .title = "Mixing sources",
    .step = "step",
    .cost = {"step", UNIT_COUNT, SCALE_FROM_ZERO},
    .locate = locate,
    .prefix = "mix_",
    .decision = "weighing",
    .handlers =
        (const event_handler[]){
            {"mix_weights", handle_weights},
            {"mix_source_end", handle_later},
            {"mix_checkpoint", handle_later},
            {"mix_done", handle_done},
            {0},
        },
    .identity = (const char *const[]){"seed", "interval", NULL},
    .resume_check = "", /* it has none */
    .settings = (const char *const[]){"steps", "interval", NULL},
    .default_name = "fixed weights",
    .main_setting = "interval",
    .facts =
        (const fact[]){
            {"Sources", format_sources},
            {"Steps", format_steps},
            {0},
        },
    .comparisons = (const comparison[]){{0}},
    .draw = draw,
};
