/* The turn from one epoch to the next. Everything is prepared beside the running epoch, and takes
 * its place in one step that cannot fail. */
#include <fenv.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/sized.h"
#include "prune/journal.h"
#include "prune/keys.h"
#include "prune/together.h"

typedef struct turn {
    bh_pruner *pruner;
    bh_course course;
    bh_succession
        succession; /* without an author if every script failed and all samples stand in */
    bh_plan_notes notes;
} turn;

/* ---- The plan -------------------------------------------------------------------------------- */

/* Brings a draft to whole steps within the budget, and seals it. */
static bh_status fit_and_seal(bh_pruner *pruner, turn *next, bh_draft *draft, const char *culprit) {
    const bh_schedule *schedule = &next->course.schedule;
    const uint64_t seed = pruner->settings.seed;
    next->notes.selected = (int64_t)draft->members->count;
    if (!bh_draft_fill(draft, (size_t)schedule->step_size,
                       bh_epoch_key(seed, schedule->epoch, BH_KEY_FILL)))
        return BH_FAIL_MEMORY(&pruner->error, "planning");
    next->notes.filled = (int64_t)draft->members->count;
    const int64_t kept = bh_schedule_fit(schedule, next->notes.filled);
    if (kept < next->notes.filled) /* or a lucky cut would hide the script's mistake for a while */
        BH_TRY(bh_weights_check(draft, culprit, &pruner->error));
    if (!bh_draft_cut(draft, (size_t)kept, bh_epoch_key(seed, schedule->epoch, BH_KEY_CUT)))
        return BH_FAIL_MEMORY(&pruner->error, "planning");
    return bh_lineup_seal(&next->course.lineup, draft,
                          bh_epoch_key(seed, schedule->epoch, BH_KEY_ORDER),
                          pruner->settings.normalize_weights, culprit, &pruner->error);
}

static bh_status propose(void *job, const bh_run *run, uint64_t *digest) {
    turn *next = job;
    bh_pruner *pruner = next->pruner;
    const bh_context context = {
        .settings = &pruner->settings,
        .schedule = &next->course.schedule,
        .history = &next->course.history,
        .attached = &pruner->attached,
        .last_plan = bh_lineup_planned(&pruner->course.lineup),
        .state = &pruner->course.state,
    };
    bh_proposal proposal = {0};
    bh_status status = pruner->runner->plan(run, &context, &proposal, &pruner->error);
    if (status == BH_OK) {
        char culprit[sizeof pruner->error.message / 2];
        snprintf(culprit, sizeof culprit, "%s:%d", run->script->name, proposal.remains.line);
        status = fit_and_seal(pruner, next, &proposal.draft, culprit);
    }
    bh_draft_clear(&proposal.draft);
    next->course.state = proposal.remains.state;
    next->notes.log = proposal.remains.log;
    *digest = next->course.lineup.digest;
    return status;
}

static void discard(void *job) {
    turn *next = job;
    bh_lineup_clear(&next->course.lineup);
    bh_state_clear(&next->course.state);
    bh_free(next->notes.log);
    next->notes.log = NULL;
}

static bh_status train_on_all(void *job, uint64_t *digest) {
    turn *next = job;
    bh_pruner *pruner = next->pruner;
    bh_draft draft = {.members = bh_mask_all(&pruner->domain)};
    const bh_status status = draft.members ? fit_and_seal(pruner, next, &draft, "")
                                           : BH_FAIL_MEMORY(&pruner->error, "planning");
    bh_draft_clear(&draft);
    *digest = next->course.lineup.digest;
    return status;
}

static bh_attempt attempt_of(turn *next) {
    return (bh_attempt){propose,
                        discard,
                        train_on_all,
                        next,
                        "the plan that the policy gave",
                        "fallback",
                        "the policy failed, so this epoch trains on all samples"};
}

/* ---- The turn -------------------------------------------------------------------------------- */

static void commit(bh_pruner *pruner, turn *next) {
    bh_course *course = &next->course;
    course->schedule.kept = (int64_t)course->lineup.sequence->members->count;
    course->schedule.left_out += course->schedule.samples - next->notes.filled;
    next->notes.non_finite = course->history.non_finite - pruner->course.history.non_finite;
    if (!next->succession.author) {
        course->state = pruner->course.state;
        pruner->course.state = (bh_state){0};
    }
    bh_merge_commit(&pruner->reports, pruner->course.history.latest);
    bh_course_clear(&pruner->course);
    pruner->course = *course;
    *course = (bh_course){0};
    bh_placement_begin_epoch(&pruner->placement, &pruner->events);
    pruner->start = pruner->synced_cursor = 0;
    bh_steward_commit(&pruner->steward, &next->succession);
}

static void finish(bh_pruner *pruner, turn *next) {
    pruner->course.schedule = next->course.schedule;
    pruner->course.last_non_finite =
        next->course.history.non_finite - pruner->course.history.non_finite;
    bh_placement_begin_epoch(&pruner->placement, &pruner->events);
    bh_journal_done(pruner, &next->course.history);
}

static bool is_untouched(const bh_schedule *schedule) {
    return schedule->epoch > 0 && schedule->cursor == 0;
}

static bh_status check_ready(bh_pruner *pruner, bh_succession *succession) {
    const bh_schedule *schedule = &pruner->course.schedule;
    if (is_untouched(schedule))
        return BH_FAIL(&pruner->error, BH_ERROR_ORDER,
                       "cannot plan again: the cursor has not moved in epoch %" PRId64
                       " (advance it after each optimiser step)",
                       schedule->epoch);
    BH_TRY(bh_steward_look(&pruner->steward, succession));
    return bh_placement_prepare_merge(&pruner->placement, &pruner->team, &pruner->error);
}

static bh_status prepare(bh_pruner *pruner, turn *next) {
    BH_TRY(bh_together_stand(pruner, BH_OCCASION_PLAN, check_ready(pruner, &next->succession)));
    bh_status ended = bh_together_merge_reports(pruner);
    if (ended == BH_OK)
        ended = bh_course_end_epoch(&pruner->course, &pruner->reports, pruner->settings.decay,
                                    &next->course.history, &pruner->error);
    return bh_steward_share(&pruner->steward, ended, &next->succession);
}

static bh_status take_turn(bh_pruner *pruner, turn *next) {
    const double began = bh_clock();
    BH_TRY(prepare(pruner, next));
    if (next->course.schedule.done) {
        finish(pruner, next);
        return BH_OK;
    }
    BH_TRY(bh_steward_choose(&pruner->steward, &next->succession, attempt_of(next)));
    commit(pruner, next);
    next->notes.seconds = bh_clock() - began;
    bh_journal_plan(pruner, &next->notes);
    return BH_OK;
}

static bh_status try_out_changes(bh_pruner *pruner, turn *next) {
    BH_TRY(prepare(pruner, next));
    return bh_steward_try_out(&pruner->steward, &next->succession, attempt_of(next));
}

static bh_status with_next_turn(bh_pruner *pruner, bh_status (*work)(bh_pruner *, turn *)) {
    /* A host that flushes denormals or rounds differently must still get the same plan. */
    fenv_t host_environment;
    fegetenv(&host_environment);
    fesetenv(FE_DFL_ENV);
    turn next = {.pruner = pruner, .course.schedule = bh_schedule_next(&pruner->course.schedule)};
    next.succession.turn = next.course.schedule.epoch;
    const bh_status status = work(pruner, &next);
    bh_free(next.notes.log);
    bh_succession_close(&next.succession);
    bh_course_clear(&next.course);
    bh_merge_undo(&pruner->reports);
    fesetenv(&host_environment);
    return status;
}

/* Planning early gives up the rest of the epoch, so it has to be known that the change will work.
 */
bh_status bh_pruner_change_waiting(bh_pruner *pruner, bool *waiting) {
    const bh_schedule *schedule = &pruner->course.schedule;
    BH_TRY(bh_steward_change_waiting(&pruner->steward, waiting));
    if (!*waiting)
        return BH_OK;
    BH_TRY(bh_together_stand(pruner, BH_OCCASION_ASK, BH_OK));
    if (bh_schedule_next(schedule).done) {
        *waiting = false;
    } else if (schedule->cursor > 0 && !pruner->just_loaded) {
        BH_TRY(with_next_turn(pruner, try_out_changes));
        *waiting = pruner->steward.policy.handed.text != NULL;
    }
    return BH_OK;
}

/* With nothing to plan, after a load or the end, the ranks only check that they agree. */
static bh_status carry_on(bh_pruner *pruner) {
    const bh_status ready = bh_placement_wait(&pruner->placement, &pruner->error);
    BH_TRY(bh_together_stand(pruner, BH_OCCASION_PLAN, ready));
    if (pruner->just_loaded)
        pruner->start = pruner->course.schedule.cursor;
    return BH_OK;
}

static void describe(const bh_pruner *pruner, bh_plan *plan) {
    const bh_course *course = &pruner->course;
    const int64_t padded = bh_pruner_padded_length(pruner);
    const bh_plan current = {
        .epoch = course->schedule.epoch,
        .count = (padded - pruner->start) / pruner->settings.shards,
        .padding = padded - course->schedule.kept,
        .kept = course->schedule.kept,
        .weight_sum = course->lineup.weights.sum,
        .digest = course->lineup.digest,
        .start = pruner->start,
    };
    bh_sized_write(plan, &current, sizeof current);
}

bh_status bh_pruner_plan(bh_pruner *pruner, bh_plan *plan) {
    const bh_schedule *schedule = &pruner->course.schedule;
    if (plan && bh_sized_check(plan, "bh_plan", &pruner->error) != BH_OK)
        return bh_together_stand(pruner, BH_OCCASION_PLAN, pruner->error.status);
    if (schedule->done || (pruner->just_loaded && bh_schedule_unfinished(schedule)))
        BH_TRY(carry_on(pruner));
    else
        BH_TRY(with_next_turn(pruner, take_turn));
    pruner->just_loaded = false;
    if (schedule->done)
        return BH_DONE;
    if (plan)
        describe(pruner, plan);
    return BH_OK;
}
