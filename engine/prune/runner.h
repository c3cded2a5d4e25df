/* The table through which a pruner runs scripts. */
#ifndef BH_PRUNE_RUNNER_H
#define BH_PRUNE_RUNNER_H

#include "column/sequence.h"
#include "policy/run.h"
#include "policy/state.h"
#include "prune/draft.h"
#include "prune/schedule.h"
#include "prune/settings.h"

/* What a script may look at. It changes none of it. */
typedef struct bh_context {
    const bh_settings *settings;
    const bh_schedule *schedule; /* at the start of the epoch to plan */
    const bh_history *history;
    const bh_attached *attached;
    bh_sequence *last_plan; /* whole, as planned; NULL in the first epoch */
    const bh_state *state;
} bh_context;

/* What it proposes. The caller frees the parts, whether or not the run succeeded. */
typedef struct bh_proposal {
    bh_draft draft; /* never empty after a success */
    bh_remains remains;
} bh_proposal;

typedef struct bh_runner {
    bh_script_kind kind;
    bh_status (*plan)(const bh_run *run, const bh_context *context, bh_proposal *proposal,
                      bh_error *error);
} bh_runner;

#endif
