/* The turn from one epoch to the next. Everything is prepared beside the running epoch, and takes
 * its place in one step that cannot fail. */
#include <fenv.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "base/sized.h"
#include "prune/keys.h"
#include "prune/pruner.h"

typedef struct turn {
    bh_schedule schedule;
    bh_history history;
    bh_state state;
    bh_lineup lineup;
    int64_t selected; /* by the policy, before filling and cutting */
} turn;

static bh_status end_epoch(bh_pruner *pruner, turn *next) {
    bh_sequence *last = pruner->lineup.sequence;
    bh_mask *trained =
        last ? bh_sequence_head(last, (size_t)bh_schedule_trained(&pruner->schedule)) : NULL;
    const bool merged =
        (trained || !last) && bh_history_next(&next->history, &pruner->history, &pruner->reports,
                                              trained, pruner->settings.decay);
    bh_mask_release(trained);
    return merged ? BH_OK : BH_FAIL_MEMORY(&pruner->error, "merging the epoch's losses");
}

/* Brings a draft to whole steps within the budget, and seals it. */
static bh_status fit_and_seal(bh_pruner *pruner, turn *next, bh_proposal *proposal) {
    bh_draft *draft = &proposal->draft;
    const uint64_t seed = pruner->settings.seed;
    const int64_t epoch = next->schedule.epoch;
    const int64_t selected = (int64_t)draft->members->count;
    const int64_t filled =
        selected > next->schedule.step_size ? selected : next->schedule.step_size;
    const int64_t kept = bh_schedule_fit(&next->schedule, filled);
    if (!bh_draft_fill(draft, (size_t)filled, bh_epoch_key(seed, epoch, BH_KEY_FILL)) ||
        !bh_draft_cut(draft, (size_t)kept, bh_epoch_key(seed, epoch, BH_KEY_CUT)))
        return BH_FAIL_MEMORY(&pruner->error, "planning");
    char culprit[sizeof pruner->error.message / 2];
    snprintf(culprit, sizeof culprit, "%s:%d", pruner->script.name, proposal->line);
    BH_TRY(bh_lineup_seal(&next->lineup, draft, bh_epoch_key(seed, epoch, BH_KEY_ORDER),
                          pruner->settings.normalize_weights, culprit, &pruner->error));
    next->selected = selected;
    next->schedule.kept = kept;
    next->schedule.left_out += next->schedule.samples - filled;
    return BH_OK;
}

static bh_status run_policy(bh_pruner *pruner, turn *next) {
    const bh_run run = bh_pruner_run(pruner, &pruner->script, next->schedule.epoch);
    const bh_context context = {
        .settings = &pruner->settings,
        .schedule = &next->schedule,
        .history = &next->history,
        .attached = &pruner->attached,
        .last_plan = pruner->lineup.sequence,
        .state = &pruner->state,
    };
    bh_proposal proposal = {0};
    bh_status status = pruner->runner->plan(&run, &context, &proposal, &pruner->error);
    if (status == BH_OK)
        status = fit_and_seal(pruner, next, &proposal);
    next->state = proposal.state;
    bh_draft_clear(&proposal.draft);
    bh_free(proposal.log);
    return status;
}

#define SWAP(type, a, b)       \
    do {                       \
        const type held = (a); \
        (a) = (b);             \
        (b) = held;            \
    } while (0)

/* Leaves the parts that were replaced in `next`. */
static void commit(bh_pruner *pruner, turn *next) {
    pruner->schedule = next->schedule;
    SWAP(bh_history, pruner->history, next->history);
    if (!next->schedule.done) {
        SWAP(bh_state, pruner->state, next->state);
        SWAP(bh_lineup, pruner->lineup, next->lineup);
    }
    bh_reports_reset(&pruner->reports);
}

static void warn_of_oddities(bh_pruner *pruner, const turn *taken) {
    const bh_schedule *schedule = &pruner->schedule;
    if (schedule->done && schedule->left_out == 0)
        bh_pruner_warn(pruner,
                       "the run ended without having pruned: %s selected every sample in every "
                       "epoch%s",
                       pruner->script.name,
                       schedule->epoch == 1 ? " (a one-pass run needs scores up front)" : "");
    if (!schedule->done && taken->selected < schedule->step_size)
        bh_pruner_warn(pruner,
                       "epoch %" PRId64 ": %s selected %" PRId64 " samples, less than one step of "
                       "%" PRId64 ", so the plan was filled with random others",
                       schedule->epoch, pruner->script.name, taken->selected, schedule->step_size);
}

static bh_status take_turn(bh_pruner *pruner) {
    turn next = {.schedule = bh_schedule_next(&pruner->schedule)};
    bh_status status = end_epoch(pruner, &next);
    if (status == BH_OK && !next.schedule.done)
        status = run_policy(pruner, &next);
    if (status == BH_OK) {
        commit(pruner, &next);
        warn_of_oddities(pruner, &next);
    }
    bh_lineup_clear(&next.lineup);
    bh_state_clear(&next.state);
    bh_history_clear(&next.history);
    return status;
}

static void describe(const bh_pruner *pruner, bh_plan *plan) {
    const int64_t padded = bh_pruner_padded_length(pruner);
    const bh_plan current = {
        .epoch = pruner->schedule.epoch,
        .count = padded / pruner->settings.shards,
        .padding = padded - pruner->schedule.kept,
        .kept = pruner->schedule.kept,
        .weight_sum = pruner->lineup.weights.sum,
        .digest = pruner->lineup.digest,
    };
    bh_sized_write(plan, &current, sizeof current);
}

bh_status bh_pruner_plan(bh_pruner *pruner, bh_plan *plan) {
    const bh_schedule *schedule = &pruner->schedule;
    if (plan)
        BH_TRY(bh_sized_check(plan, "bh_plan", &pruner->error));
    if (schedule->done)
        return BH_DONE;
    if (schedule->epoch > 0 && schedule->cursor == 0)
        return BH_FAIL(&pruner->error, BH_ERROR_ORDER,
                       "cannot plan again: the cursor has not moved in epoch %" PRId64
                       " (advance it after each optimiser step)",
                       schedule->epoch);

    /* A host that flushes denormals or rounds differently must still get the same plan. */
    fenv_t host_environment;
    fegetenv(&host_environment);
    fesetenv(FE_DFL_ENV);
    const bh_status status = take_turn(pruner);
    fesetenv(&host_environment);
    BH_TRY(status);
    if (schedule->done)
        return BH_DONE;
    if (plan)
        describe(pruner, plan);
    return BH_OK;
}
