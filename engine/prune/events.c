/* What a pruner tells its host as a run goes on. docs/formats.md lists it. */
#include "store/events.h"
#include "base/clock.h"
#include "base/error.h"
#include "column/column.h"
#include "column/formula.h"
#include "column/group.h"
#include "column/mask.h"
#include "column/select.h"
#include "prune/attached.h"
#include "prune/pruner.h"
#include "prune/samples/groups.h"
#include "prune/samples/suspects.h"
#include <inttypes.h>
#include <string.h>

/* ---- How a plan treats the classes of an attached column named "label" ----------------------- */

typedef struct class_counts {
    size_t count; /* labels from the lowest to the highest, in use or not; 0 if nothing is known */
    double lowest;
    const bh_names *names; /* or NULL */
    uint32_t *sizes;
    uint32_t *kept;
    size_t dropped; /* classes with samples, but none in the plan */
    double first_dropped;
} class_counts;

enum {
    MAX_LOGGED_CLASSES = 1000
};

/* Leaves `classes` zeroed if there are no labels, they are no whole numbers, or memory runs out. */
static void count_classes(class_counts *classes, const bh_attached *attached,
                          const bh_mask *members) {
    const size_t index = bh_attached_find(attached, "label");
    if (index == attached->count)
        return;
    bh_classes labels;
    bh_mask *everyone = bh_classes_of(&labels, &attached->columns[index]) && labels.groups.numbers
                            ? bh_mask_all(members->domain)
                            : NULL;
    if (everyone) {
        classes->lowest = labels.lowest;
        classes->names = attached->columns[index].names;
        classes->sizes = bh_mask_count_by_group(everyone, labels.groups);
        classes->kept = bh_mask_count_by_group(members, labels.groups);
        classes->count = classes->sizes && classes->kept ? labels.groups.count : 0;
    }
    bh_mask_release(everyone);
    bh_classes_clear(&labels);

    for (size_t i = 0; i < classes->count; i++)
        if (classes->sizes[i] > 0 && classes->kept[i] == 0 && classes->dropped++ == 0)
            classes->first_dropped = classes->lowest + (double)i;
}

static void clear_classes(class_counts *classes) {
    bh_free(classes->sizes);
    bh_free(classes->kept);
    *classes = (class_counts){0};
}

/* Adds [label, kept, size] for each class, unless there are too many for a line of a log. */
static void add_classes(bh_event *event, const class_counts *classes) {
    size_t in_use = 0;
    for (size_t i = 0; i < classes->count; i++)
        in_use += classes->sizes[i] > 0;
    if (in_use == 0 || in_use > MAX_LOGGED_CLASSES)
        return;
    bh_event_open(event, "classes", '[');
    for (size_t i = 0; i < classes->count; i++) {
        if (classes->sizes[i] == 0)
            continue;
        bh_event_open(event, NULL, '[');
        bh_event_number(event, NULL, classes->lowest + (double)i);
        bh_event_count(event, NULL, classes->kept[i]);
        bh_event_count(event, NULL, classes->sizes[i]);
        bh_event_close(event, ']');
    }
    bh_event_close(event, ']');
}

void bh_event_settings(bh_event *event, const bh_settings *settings, const bh_schedule *schedule) {
    bh_event_count(event, "samples", (uint64_t)schedule->samples);
    bh_event_count(event, "epochs", (uint64_t)schedule->epochs);
    bh_event_count(event, "seed", settings->seed);
    bh_event_number(event, "save", schedule->budget ? bh_schedule_save(schedule) : NAN);
    /* Steps of one sample only repeat the budget, and are not those that a packed run takes. */
    if (schedule->steps && schedule->step_size > 1)
        bh_event_count(event, "steps", (uint64_t)schedule->steps);
    bh_event_count(event, "budget", (uint64_t)schedule->budget);
    bh_event_count(event, "step_size", (uint64_t)schedule->step_size);
    bh_event_number(event, "score_decay", settings->decay.factor);
    bh_event_flag(event, "decay_from_zero", settings->decay.from_zero);
    bh_event_flag(event, "normalize_weights", settings->normalize_weights);
    bh_event_string(event, "fingerprint", settings->fingerprint[0] ? settings->fingerprint : NULL);
    bh_event_open(event, "signals", '[');
    for (size_t i = 0; i < settings->signal_count; i++)
        bh_event_string(event, NULL, settings->signals[i]);
    bh_event_close(event, ']');
    if (settings->covariate)
        bh_event_string(event, "covariate", bh_settings_covariate(settings));
}

void bh_event_position(bh_event *event, const bh_schedule *schedule) {
    bh_stats stats = {0};
    bh_schedule_describe(schedule, &stats);
    if (schedule->draws)
        bh_event_count(event, "draw", (uint64_t)schedule->draws);
    bh_event_count(event, "epoch", (uint64_t)stats.epoch);
    bh_event_count(event, "kept", (uint64_t)schedule->kept);
    bh_event_count(event, "cursor", (uint64_t)stats.cursor);
    bh_event_count(event, "spent", (uint64_t)stats.spent);
    bh_event_number(event, "progress", bh_schedule_progress(schedule));
    bh_event_number(event, "saved", stats.saved);
    bh_event_number(event, "saved_by_selection", stats.saved_by_selection);
    bh_event_number(event, "saved_by_stopping", stats.saved_by_stopping);
    if (!isnan(stats.tokens)) {
        bh_event_number(event, "tokens", stats.tokens);
        bh_event_number(event, "saved_tokens", stats.saved_tokens);
    }
}

/* ---- The run --------------------------------------------------------------------------------- */

static void note_logged(bh_pruner *pruner) {
    pruner->logged_at = bh_clock();
    pruner->logged_progress = bh_pruner_progress(pruner);
}

void bh_pruner_log_start(bh_pruner *pruner) {
    note_logged(pruner);
    bh_event event = bh_event_begin(&pruner->runner.events, "start");
    bh_event_count(&event, "format", BH_EVENT_FORMAT);
    bh_event_string(&event, "version", bh_version());
    bh_event_settings(&event, &pruner->settings, &pruner->epoch_state.schedule);
    bh_event_count(&event, "ranks", (uint64_t)pruner->runner.ranks.transport.ranks);
    bh_event_count(&event, "shards", (uint64_t)pruner->settings.shards);
    bh_runner_end_event(&pruner->runner, &event);
}

void bh_pruner_log_checkpoint(void *self, const char *kind, const char *path, size_t bytes) {
    bh_pruner *pruner = self;
    bh_pruner_log_losses(pruner);
    bh_event event = bh_event_begin(&pruner->runner.events, kind);
    bh_event_string(&event, "path", path);
    bh_event_count(&event, "bytes", bytes);
    bh_event_position(&event, &pruner->epoch_state.schedule);
    bh_runner_end_event(&pruner->runner, &event);
}

/* For those who watch an epoch of hours. It goes by the clock, which ranks do not share, so only
 * the file gets it. */
void bh_pruner_log_progress(bh_pruner *pruner) {
    const double least_seconds = 5;
    const double least_progress = 0.001;
    bh_events *events = &pruner->runner.events;
    if (!events->path || bh_clock() - pruner->logged_at < least_seconds ||
        fabs(bh_pruner_progress(pruner) - pruner->logged_progress) < least_progress)
        return;
    note_logged(pruner);
    const bh_event_fn on_event = events->on_event;
    events->on_event = NULL;
    bh_event event = bh_event_begin(events, "progress");
    bh_event_position(&event, &pruner->epoch_state.schedule);
    bh_event_end(&event);
    events->on_event = on_event;
}

enum {
    MAX_NAME_BYTES = 255
};

bh_status bh_pruner_log(bh_pruner *pruner, const char *name, double value) {
    if (!name || !*name || strnlen(name, MAX_NAME_BYTES + 1) > MAX_NAME_BYTES)
        return BH_FAIL(&pruner->runner.error, BH_ERROR_ARGUMENT,
                       "a logged value needs a name of 1 to %d bytes", MAX_NAME_BYTES);
    if (!bh_events_wanted(&pruner->runner.events))
        return BH_OK;
    bh_event event = bh_event_begin(&pruner->runner.events, "log");
    bh_event_string(&event, "name", name);
    bh_event_number(&event, "value", value);
    bh_event_position(&event, &pruner->epoch_state.schedule);
    bh_event_end(&event);
    return BH_OK;
}

/* ---- Figures: null if there is no memory to work them out ------------------------------------ */

static void add_scores(bh_event *event, const bh_column *scores) {
    static const double levels[] = {0.05, 0.25, 0.5, 0.75, 0.95};
    static const char *const names[] = {"p5", "p25", "p50", "p75", "p95"};
    enum {
        COUNT = sizeof levels / sizeof *levels
    };
    double quantiles[COUNT];
    const bool known = bh_column_quantiles(scores, levels, COUNT, quantiles);
    const bh_summary summary = bh_column_summarize(scores);
    bh_event_open(event, "scores", '{');
    bh_event_count(event, "count", summary.count);
    bh_event_number(event, "mean", summary.mean);
    bh_event_number(event, "min", summary.min);
    for (size_t i = 0; i < COUNT; i++)
        bh_event_number(event, names[i], known ? quantiles[i] : NAN);
    bh_event_number(event, "max", summary.max);
    bh_event_close(event, '}');
}

static void add_weights(bh_event *event, const bh_sealed_plan *sealed) {
    const bh_weights *weights = &sealed->weights;
    const size_t boosted = weights->boosted ? weights->boosted->count : 0;
    bh_summary range = {
        .min = weights->levels[boosted == sealed->sequence->members->count],
        .max = weights->levels[boosted > 0],
    };
    if (weights->each)
        range = bh_column_summarize(&weights->each->column);
    bh_event_number(event, "weight_sum", weights->sum);
    bh_event_number(event, "weight_min", range.min);
    bh_event_number(event, "weight_max", range.max);
}

static void add_coverage(bh_event *event, const bh_history *history) {
    bh_mask *never = bh_column_compare_to(BH_EQ, &history->visits->column, 0);
    bh_event_number(event, "never_trained", never ? (double)never->count : NAN);
    bh_event_number(event, "longest_rest", bh_column_summarize(&history->rest->column).max);
    bh_mask_release(never);
}

static void add_groups(bh_event *event, const bh_pruner *pruner, const bh_history *history) {
    bh_event_groups(event, &pruner->attached, &pruner->epoch_state.sealed,
                    &history->latest[BH_LOSS_CHANNEL]->column);
}

/* ---- Plans ----------------------------------------------------------------------------------- */

static void log_plan(bh_pruner *pruner, const bh_plan_notes *notes, const class_counts *classes) {
    const bh_epoch_state *epoch_state = &pruner->epoch_state;
    bh_event event = bh_event_begin(&pruner->runner.events, "plan");
    bh_event_position(&event, &epoch_state->schedule);
    bh_event_count(&event, "selected", (uint64_t)notes->selected);
    bh_event_count(&event, "padding",
                   (uint64_t)(bh_pruner_padded_length(pruner) - epoch_state->schedule.kept));
    bh_event_hash(&event, "digest", epoch_state->sealed.digest);
    bh_event_number(&event, "seconds", round(notes->seconds * 1e6) / 1e6);
    bh_event_count(&event, "non_finite", (uint64_t)notes->non_finite);
    add_weights(&event, &epoch_state->sealed);
    add_scores(&event, &bh_history_scores(&epoch_state->history)->column);
    add_coverage(&event, &epoch_state->history);
    add_classes(&event, classes);
    add_groups(&event, pruner, &epoch_state->history);
    /* They take several passes, so after 1, 2, 4, 8, ... epochs. */
    if (__builtin_popcountll((uint64_t)epoch_state->schedule.epoch - 1) == 1)
        bh_event_suspects(&event, epoch_state, &pruner->attached);
    bh_event_json(&event, "log", notes->log ? notes->log : "{}");
    bh_event_end(&event);
}

static bool has_no_choice(const bh_schedule *schedule) {
    return schedule->steps && schedule->step_size >= schedule->samples;
}

/* Whoever names the baseline knows that it prunes nothing. */
static bool is_baseline(const bh_pruner *pruner) {
    return strcmp(pruner->runner.policy.running.name, "full") == 0;
}

/* After a first plan of every sample: whether any later one has the chance to prune. */
static void warn_if_too_short(bh_pruner *pruner, const bh_plan_notes *notes) {
    bh_schedule first = pruner->epoch_state.schedule;
    first.cursor = first.kept;
    const bh_schedule second = bh_schedule_next(&first);
    const char *name = pruner->runner.policy.running.name;
    const bool scored = pruner->epoch_state.history.seen->count > 0;
    /* Scripts stop pruning at a late delta. An early one is as likely to end a warm-up. */
    const bool anneals = notes->last_delta >= 0.5 && bh_schedule_past(&second, notes->last_delta);
    if (second.done)
        bh_events_warn(&pruner->runner.events,
                       "the run will end without having pruned: %s selected every sample for its "
                       "only epoch%s",
                       name, scored ? "" : " (a one-pass run needs scores up front)");
    else if (anneals)
        bh_events_warn(&pruner->runner.events,
                       "the run may end without having pruned: %s selected every sample for its "
                       "first epoch, and the rest is past its delta of %g (raise that%s)",
                       name, notes->last_delta, scored ? "" : ", or give scores up front");
}

static void warn_of_plan(bh_pruner *pruner, const bh_plan_notes *notes,
                         const class_counts *classes) {
    const bh_schedule *schedule = &pruner->epoch_state.schedule;
    const char *name = pruner->runner.policy.running.name;
    if (has_no_choice(schedule)) {
        if (schedule->epoch == 1)
            bh_events_warn(&pruner->runner.events,
                           "nothing can be pruned: each step of %" PRId64 " holds all %" PRId64
                           " samples",
                           schedule->step_size, schedule->samples);
        return;
    }
    if (notes->selected < notes->filled)
        bh_events_warn(&pruner->runner.events,
                       "epoch %" PRId64 ": %s selected %" PRId64 " samples, less than one step of "
                       "%" PRId64 ", so the plan was filled with random others",
                       schedule->epoch, name, notes->selected, schedule->step_size);
    if (notes->filled * 100 < schedule->samples)
        bh_events_warn(&pruner->runner.events,
                       "epoch %" PRId64 ": %s keeps %" PRId64 " of %" PRId64 " samples, under 1%%",
                       schedule->epoch, name, notes->filled, schedule->samples);
    if (schedule->epoch == 1 && schedule->left_out == 0 && !is_baseline(pruner))
        warn_if_too_short(pruner, notes);
    /* What is left of a budget can be too little for every class, through no fault of the policy.
     */
    const bool last_scraps =
        schedule->kept < notes->filled && schedule->kept == bh_schedule_room(schedule);
    if (classes->dropped > 0 && !last_scraps)
        bh_events_warn(&pruner->runner.events,
                       "epoch %" PRId64
                       ": the plan drops every sample of class %.0f%s%.80s (classes "
                       "dropped: %zu)",
                       schedule->epoch, classes->first_dropped, classes->names ? ", " : "",
                       classes->names ? classes->names->items[(size_t)classes->first_dropped] : "",
                       classes->dropped);
}

void bh_pruner_log_plan(bh_pruner *pruner, const bh_plan_notes *notes) {
    note_logged(pruner);
    class_counts classes = {0};
    if (pruner->runner.events.on_warning || bh_events_wanted(&pruner->runner.events))
        count_classes(&classes, &pruner->attached, pruner->epoch_state.sealed.sequence->members);
    if (bh_events_wanted(&pruner->runner.events))
        log_plan(pruner, notes, &classes);
    warn_of_plan(pruner, notes, &classes);
    clear_classes(&classes);
}

void bh_pruner_log_done(bh_pruner *pruner, bh_epoch_state *outcome) {
    const bh_epoch_state *epoch_state = &pruner->epoch_state;
    const bh_schedule *schedule = &epoch_state->schedule;
    if (schedule->left_out == 0 && schedule->epoch > 1 && !has_no_choice(schedule) &&
        !is_baseline(pruner))
        bh_events_warn(&pruner->runner.events,
                       "the run ended without having pruned: %s selected every sample in every "
                       "epoch",
                       pruner->runner.policy.running.name);
    if (!bh_events_wanted(&pruner->runner.events))
        return;
    bh_event event = bh_event_begin(&pruner->runner.events, "done");
    bh_event_position(&event, &epoch_state->schedule);
    bh_event_count(&event, "non_finite", (uint64_t)epoch_state->last_non_finite);
    add_scores(&event, &bh_history_scores(&outcome->history)->column);
    add_coverage(&event, &outcome->history);
    add_groups(&event, pruner, &outcome->history);
    if (bh_loss_totals_preview(&outcome->totals, &outcome->history))
        bh_event_suspects(&event, outcome, &pruner->attached);
    bh_event_end(&event);
}
