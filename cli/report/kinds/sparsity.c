/* Runs that prune a model's weights, round by round. */
#include <math.h>

#include "report/draw/heatmap.h"
#include "report/kinds/kind.h"

/* ---- Events ---------------------------------------------------------------------------------- */

static moment locate(json_object *event) {
    return (moment){fmax(member_number(event, "round"), 0),
                    fmax(1 - member_number(event, "share"), 0)};
}

static void take_tensors(story *self, json_object *tensors, double round) {
    for (size_t i = 0; i < json_length(tensors); i++) {
        json_object *tensor = json_object_array_get_idx(tensors, i);
        story_put(self, &self->parts, member_text(tensor, "name"), round,
                  member_number(tensor, "remaining") / member_number(tensor, "weights"));
    }
}

static void take_mask(story *self, json_object *event) {
    static const char *const taken[] = {"share", "remaining", "cutoff", NULL};
    story_take(self, event, taken, self->now.step);
    take_tensors(self, json_member(event, "tensors"), self->now.step);
}

static void hear_prune(story *self, json_object *event) {
    story_decide(self, event, locate(event));
    if (self->now.step == 1 && self->parts.count == 0) {
        story_put(self, &self->figures, "share", 0, 1);
        take_tensors(self, json_member(self->settings, "tensors"), 0);
    }
    take_mask(self, event);
}

static void hear_narrow(story *self, json_object *event) {
    story_move(self, event, locate(event));
    take_mask(self, event);
}

/* A sweep tells of earlier rounds, so this does not move the run. */
static void hear_metric(story *self, json_object *event) {
    static const char *const taken[] = {"share", "metric", NULL};
    const moment when = locate(event);
    story_take(self, event, taken, when.step);
    story_take(self, event, (const char *const[]){"best_round", NULL},
               fmax(when.step, self->now.step));
    story_put(self, &self->by_host, "metric", when.cost, member_number(event, "metric"));
}

/* ---- The summary ----------------------------------------------------------------------------- */

static double best_round(const story *self) {
    return series_last(story_figure(self, "best_round"));
}

static double at_best(const story *self, const char *figure) {
    return series_at(story_figure(self, figure), best_round(self));
}

static double dense_metric(const story *self) {
    const series *metric = story_figure(self, "metric");
    for (size_t i = 0; i < metric->count; i++)
        if (!isnan(metric->points[i].y))
            return metric->points[i].y;
    return NAN;
}

static phrase tell_weights(const story *self) {
    return phrase_number(story_setting(self, "weights"), UNIT_COUNT);
}

static phrase tell_remaining(const story *self) {
    return phrase_number(1 - self->now.cost, UNIT_SHARE);
}

static phrase tell_rounds(const story *self) {
    return phrase_of("%s of %s", phrase_number(self->now.step, UNIT_COUNT).text,
                     phrase_number(story_setting(self, "rounds"), UNIT_COUNT).text);
}

static phrase tell_best(const story *self) {
    if (isnan(at_best(self, "share")))
        return phrase_number(NAN, UNIT_SHARE);
    return phrase_of("round %s, %s left", phrase_number(best_round(self), UNIT_COUNT).text,
                     phrase_number(at_best(self, "share"), UNIT_SHARE).text);
}

/* ---- Charts ---------------------------------------------------------------------------------- */

static void annotate(chart *metric, const story *self) {
    if (json_object_get_boolean(json_member(self->settings, "lower_is_better")))
        metric->note = "Logged by the host. Lower is better.";
    metric->level = dense_metric(self);
    metric->level_label = isnan(metric->level) ? NULL : "dense";
    metric->spot = (point){1 - at_best(self, "share"), at_best(self, "metric")};
    if (!isnan(metric->spot.x + metric->spot.y))
        metric->spot_label = "the sparsest round that is no worse";
}

static void draw(const canvas *page, const story *self) {
    chart drawn = chart_by_step(self, "Weights remaining", "Of all the chosen tensors.",
                                (axis){.unit = UNIT_SHARE, .scale = SCALE_FROM_ZERO});
    chart_add(&drawn, (trace){drawn.title, .values = story_figure(self, "share")});
    chart_draw(page, &drawn);

    heatmap_draw(page, &(heatmap){"Share remaining by tensor", "tensors", "round", &self->parts,
                                  series_last, "the share at the end"});

    drawn = chart_by_step(self, "Cutoff", "The largest magnitude that was pruned.",
                          (axis){.scale = SCALE_WIDE});
    chart_add(&drawn, (trace){drawn.title, .values = story_figure(self, "cutoff")});
    chart_draw(page, &drawn);
}

const story_kind sparsity_kind = {
    .title = "Weight pruning",
    .step = "round",
    .cost = {"sparsity", UNIT_SHARE, SCALE_SPARSITY},
    .locate = locate,
    .prefix = "sparsity_",
    .decision = "round",
    .listeners =
        (const listener[]){
            {"prune", hear_prune},
            {"narrow", hear_narrow},
            {"metric", hear_metric},
            {0},
        },
    .identity = (const char *const[]){"weights", "seed", NULL},
    .witness = "remaining",
    .settings = (const char *const[]){"final_share", "rounds", "weights", NULL},
    .unscripted = "unknown policy",
    .headline = "final_share",
    .facts =
        (const fact[]){
            {"Remaining", tell_remaining},
            {"Sparsest no worse than dense", tell_best},
            {"Weights", tell_weights},
            {"Rounds", tell_rounds},
            {0},
        },
    .comparisons =
        (const comparison[]){
            {"Weights remaining", "share", {.unit = UNIT_SHARE, .scale = SCALE_FROM_ZERO}},
            {"Cutoff", "cutoff", {.scale = SCALE_WIDE}},
            {0},
        },
    .annotate = annotate,
    .draw = draw,
};
