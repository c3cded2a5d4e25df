/* The pruner's steps in a decision (runner/decision.c): the turn from one epoch to the next. */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/sized.h"
#include "base/smaller.h"
#include "prune/covariate.h"
#include "prune/pruner.h"
#include "prune/script.h"
#include "prune/sealed_plan.h"
#include "prune/tokens.h"

typedef struct next_epoch {
    bh_decision decision;
    bh_epoch_state epoch_state;
    bh_plan_notes notes;
    bool order_replaced; /* the policy's, by that of the blocks */
    double began;
} next_epoch;

/* ---- The steps ------------------------------------------------------------------------------- */

static bh_status end_epoch(void *self, void *decision) {
    bh_pruner *pruner = self;
    next_epoch *next = decision;
    BH_TRY(bh_pruner_merge_reports(pruner));
    bh_pruner_log_losses(pruner);
    BH_TRY(
        bh_covariate_take_out(&pruner->reports, pruner->settings.covariate, &pruner->runner.error));
    return bh_epoch_state_end_epoch(&pruner->epoch_state, &pruner->reports, pruner->settings.decay,
                                    &next->epoch_state, &pruner->runner.error);
}

/* Brings a draft to whole steps within the budget. */
static bh_status fit_to_steps(bh_pruner *pruner, next_epoch *next, bh_draft *draft,
                              const char *culprit) {
    const bh_schedule *schedule = &next->epoch_state.schedule;
    const uint64_t seed = pruner->settings.seed;
    bh_error *error = &pruner->runner.error;
    if (!bh_draft_fill(draft, bh_smaller((size_t)schedule->step_size, (size_t)schedule->samples),
                       bh_epoch_key(seed, schedule->epoch, BH_KEY_FILL)))
        return BH_FAIL_MEMORY(error, "planning");
    next->notes.filled = (int64_t)draft->members->count;
    const int64_t kept = bh_schedule_fit(schedule, next->notes.filled);
    if (kept < next->notes.filled) /* or a lucky cut would hide the script's mistake for a while */
        BH_TRY(bh_weights_check(draft, culprit, error));
    if (!bh_draft_cut(draft, (size_t)kept, bh_epoch_key(seed, schedule->epoch, BH_KEY_CUT)))
        return BH_FAIL_MEMORY(error, "planning");
    return BH_OK;
}

static bh_status fit_to_draws(bh_pruner *pruner, next_epoch *next, bh_draft *draft) {
    const bh_schedule *schedule = &next->epoch_state.schedule;
    const uint64_t seed = pruner->settings.seed;
    if (!bh_draws_fill(&pruner->draws, draft, bh_epoch_key(seed, schedule->epoch, BH_KEY_FILL)) ||
        !bh_draft_limit(draft, (size_t)bh_schedule_room(schedule),
                        bh_epoch_key(seed, schedule->epoch, BH_KEY_CUT)))
        return BH_FAIL_MEMORY(&pruner->runner.error, "planning");
    next->notes.filled = (int64_t)draft->members->count;
    return BH_OK;
}

static bh_status fit_and_seal(bh_pruner *pruner, next_epoch *next, bh_draft *draft,
                              const char *culprit) {
    const bh_schedule *schedule = &next->epoch_state.schedule;
    const uint64_t seed = pruner->settings.seed;
    bh_error *error = &pruner->runner.error;
    next->notes.selected = (int64_t)draft->members->count;
    BH_TRY(bh_draws_are_open(&pruner->draws) ? fit_to_draws(pruner, next, draft)
                                             : fit_to_steps(pruner, next, draft, culprit));
    draft->files = bh_blocks_layout(&pruner->blocks);
    next->order_replaced = draft->files && draft->order;
    BH_TRY(bh_sealed_plan_seal(&next->epoch_state.sealed, draft,
                               bh_epoch_key(seed, schedule->epoch, BH_KEY_ORDER),
                               pruner->settings.normalize_weights, culprit, error));
    next->decision.digest = next->epoch_state.sealed.digest;
    return BH_OK;
}

/* Counts the losses at a shard's trained positions, up to `enough`. The first position is left out,
 * since it may also be another shard's padding. */
static int count_losses(const bh_pruner *pruner, const bh_mask *reported, int64_t shard,
                        int enough) {
    const int64_t shards = pruner->settings.shards;
    const int64_t end = bh_schedule_trained(&pruner->epoch_state.schedule);
    int found = 0;
    for (int64_t at = pruner->start + shards + shard; at < end && found < enough; at += shards) {
        uint32_t ids[BH_BLOCK];
        bh_sequence_read(pruner->epoch_state.sealed.sequence, (size_t)at, 1, 1, ids);
        found += bh_mask_has(reported, ids[0]);
    }
    return found;
}

/* Without a transport, it is the host that must bring the shards' losses together. */
static bool lacks_other_shards(const bh_pruner *pruner, const bh_mask *reported) {
    enum {
        TOO_MANY_FOR_CHANCE = 8
    };
    const bh_settings *settings = &pruner->settings;
    return settings->shards > 1 && pruner->runner.ranks.transport.ranks == 1 &&
           count_losses(pruner, reported, settings->shard, TOO_MANY_FOR_CHANCE) ==
               TOO_MANY_FOR_CHANCE &&
           count_losses(pruner, reported, (settings->shard + 1) % settings->shards, 1) == 0;
}

static bh_status propose(void *self, void *decision, const bh_script_call *call) {
    bh_pruner *pruner = self;
    next_epoch *next = decision;
    const bool partial = lacks_other_shards(pruner, next->epoch_state.history.reported);
    bool stopped_at_losses = false;
    next->notes.last_delta = 0;
    const bh_context context = {
        .settings = &pruner->settings,
        .schedule = &next->epoch_state.schedule,
        .history = &next->epoch_state.history,
        .attached = &pruner->attached,
        .draws = &pruner->draws,
        .last_plan = bh_sealed_plan_planned(&pruner->epoch_state.sealed),
        .stopped_at_losses = partial ? &stopped_at_losses : NULL,
        .last_delta = &next->notes.last_delta,
    };
    bh_draft draft = {0};
    bh_script_output *output = &next->decision.output;
    bh_status status = bh_script_plan(call, &context, &draft, output, &pruner->runner.error);
    if (stopped_at_losses)
        status = BH_FAIL(
            &pruner->runner.error, BH_ERROR_RANKS,
            "only this shard's losses were reported, so each shard would make another plan: "
            "give the pruner a transport, or report the losses of all shards");
    if (status == BH_OK) {
        char culprit[sizeof pruner->runner.error.message / 2];
        snprintf(culprit, sizeof culprit, "%s:%d", call->script->name, output->line);
        status = fit_and_seal(pruner, next, &draft, culprit);
    }
    bh_draft_clear(&draft);
    return status;
}

static bh_status train_on_all(void *self, void *decision) {
    bh_pruner *pruner = self;
    bh_draft draft = {.members = bh_mask_all(&pruner->domain)};
    const bh_status status = draft.members ? fit_and_seal(pruner, decision, &draft, "")
                                           : BH_FAIL_MEMORY(&pruner->runner.error, "planning");
    bh_draft_clear(&draft);
    return status;
}

static void discard(void *decision) {
    bh_sealed_plan_clear(&((next_epoch *)decision)->epoch_state.sealed);
}

static void begin_epoch(bh_pruner *pruner, next_epoch *next) {
    bh_epoch_state *epoch_state = &next->epoch_state;
    epoch_state->schedule.kept = (int64_t)epoch_state->sealed.sequence->members->count;
    epoch_state->schedule.left_out += epoch_state->schedule.samples - next->notes.filled;
    next->notes.non_finite =
        epoch_state->history.non_finite - pruner->epoch_state.history.non_finite;
    bh_loss_totals_commit(&epoch_state->totals, &epoch_state->history);
    bh_merge_commit(&pruner->reports, pruner->epoch_state.history.latest);
    bh_add_plan_tokens(epoch_state, &pruner->epoch_state, &pruner->attached);
    bh_epoch_state_clear(&pruner->epoch_state);
    pruner->epoch_state = *epoch_state;
    *epoch_state = (bh_epoch_state){0};
    bh_devices_begin_epoch(&pruner->devices, &pruner->runner.events);
    pruner->start = pruner->synced_cursor = pruner->logged_cursor = 0;
    next->notes.seconds = bh_clock() - next->began;
    next->notes.log = next->decision.output.log;
    if (bh_draws_are_open(&pruner->draws))
        bh_pruner_note_draw_plan(pruner, next->notes.selected, &next->decision.output.log);
    else
        bh_pruner_log_plan(pruner, &next->notes);
    if (next->order_replaced && !pruner->warned_of_order)
        bh_events_warn(&pruner->runner.events,
                       "the policy orders its plan, but blocks do not keep that order");
    pruner->warned_of_order |= next->order_replaced;
}

static void end_run(bh_pruner *pruner, next_epoch *next) {
    pruner->epoch_state.schedule = next->epoch_state.schedule;
    bh_count_tokens(&pruner->epoch_state, &pruner->attached);
    pruner->epoch_state.last_non_finite =
        next->epoch_state.history.non_finite - pruner->epoch_state.history.non_finite;
    bh_devices_begin_epoch(&pruner->devices, &pruner->runner.events);
    if (bh_draws_are_open(&pruner->draws))
        bh_pruner_log_draws_done(pruner);
    else
        bh_pruner_log_done(pruner, &next->epoch_state);
}

static void commit(void *self, void *decision) {
    next_epoch *next = decision;
    if (next->decision.ends_run)
        end_run(self, next);
    else
        begin_epoch(self, next);
}

const bh_decision_steps bh_pruner_decision = {
    .occasion = BH_OCCASION_PLAN,
    .turn_name = "epoch",
    .proposal = "the plan that the policy gave",
    .fallback_warning = "the policy failed, so this epoch trains on all samples",
    .prepare = end_epoch,
    .propose = propose,
    .fall_back = train_on_all,
    .discard = discard,
    .commit = commit,
};

/* ---- The host's calls ------------------------------------------------------------------------ */

static bh_status check_ready(bh_pruner *pruner) {
    const bh_schedule *schedule = &pruner->epoch_state.schedule;
    bh_runner *runner = &pruner->runner;
    if (schedule->epoch > 0 && schedule->cursor == 0)
        return BH_FAIL(&runner->error, BH_ERROR_ORDER,
                       "cannot plan again: the cursor has not moved in epoch %" PRId64
                       " (advance it after each optimiser step)",
                       schedule->epoch);
    return bh_devices_prepare_merge(&pruner->devices, &runner->ranks, &runner->error);
}

static bh_status decide(bh_pruner *pruner, bool trial) {
    const bh_schedule schedule = bh_schedule_next(&pruner->epoch_state.schedule);
    next_epoch next = {
        .decision = {.turn = schedule.epoch, .ends_run = schedule.done, .trial = trial},
        .epoch_state.schedule = schedule,
        .began = bh_clock(),
    };
    const bh_status status = bh_runner_decide(&pruner->runner, check_ready(pruner), &next.decision);
    bh_epoch_state_clear(&next.epoch_state);
    bh_merge_undo(&pruner->reports);
    return status;
}

bh_status bh_pruner_decide(bh_pruner *pruner) {
    return decide(pruner, false);
}

static bh_status vote(bh_pruner *pruner, bh_occasion occasion, bh_status status) {
    return bh_runner_vote_on_position(&pruner->runner,
                                      (bh_ballot){.occasion = occasion, .status = status});
}

/* With nothing to plan, in a reopened epoch or after the end, the ranks only check that they agree.
 */
static bh_status carry_on(bh_pruner *pruner) {
    const bh_status ready = bh_devices_wait(&pruner->devices, &pruner->runner.error);
    BH_TRY(vote(pruner, BH_OCCASION_PLAN, ready));
    if (pruner->reopened)
        pruner->start = pruner->epoch_state.schedule.cursor;
    return BH_OK;
}

static void describe(const bh_pruner *pruner, bh_plan *plan) {
    const bh_epoch_state *epoch_state = &pruner->epoch_state;
    const int64_t padded = bh_pruner_padded_length(pruner);
    const bh_plan current = {
        .epoch = epoch_state->schedule.epoch,
        .count = (padded - pruner->start) / pruner->settings.shards,
        .padding = padded - epoch_state->schedule.kept,
        .kept = epoch_state->schedule.kept,
        .weight_sum = epoch_state->sealed.weights.sum,
        .digest = epoch_state->sealed.digest,
        .start = pruner->start,
    };
    bh_sized_write(plan, &current, sizeof current);
}

bh_status bh_pruner_plan(bh_pruner *pruner, bh_plan *plan) {
    const bh_schedule *schedule = &pruner->epoch_state.schedule;
    if (bh_pruner_require_epochs(pruner, "plan") != BH_OK ||
        (plan && bh_sized_check(plan, "bh_plan", &pruner->runner.error) != BH_OK))
        return vote(pruner, BH_OCCASION_PLAN, pruner->runner.error.status);
    if (schedule->done || (pruner->reopened && bh_schedule_unfinished(schedule)))
        BH_TRY(carry_on(pruner));
    else
        BH_TRY(decide(pruner, false));
    pruner->reopened = false;
    if (schedule->done)
        return BH_DONE;
    if (plan)
        describe(pruner, plan);
    return BH_OK;
}

/* Planning early gives up the rest of the epoch, so it must be known that the change will work. */
bh_status bh_pruner_change_waiting(bh_pruner *pruner, bool *waiting) {
    const bh_schedule *schedule = &pruner->epoch_state.schedule;
    BH_TRY(bh_runner_change_waiting(&pruner->runner, waiting));
    if (!*waiting)
        return BH_OK;
    BH_TRY(vote(pruner, BH_OCCASION_ASK, BH_OK));
    if (bh_schedule_next(schedule).done) {
        *waiting = false;
    } else if (schedule->cursor > 0 && !pruner->reopened) {
        BH_TRY(decide(pruner, true));
        *waiting = pruner->runner.policy.pending.text != NULL;
    }
    return BH_OK;
}
