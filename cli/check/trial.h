/* One run of a policy on a hard case, as a host would drive it. */
#ifndef CLI_CHECK_TRIAL_H
#define CLI_CHECK_TRIAL_H

#include "check/cases.h"
#include "usage/options.h"

enum {
    MAX_SUPPLIES = BH_MAX_SIGNALS,
    MIN_EPOCHS = 3,
    MAX_EPOCHS = 1000
};

typedef struct supplies {
    supply items[MAX_SUPPLIES];
    size_t count;
} supplies;

/* What all the trials of a check have in common. */
typedef struct subject {
    const options *opts; /* the policy, its parameters, the seed and the limits */
    const bh_policy_info *info;
    int64_t epochs;
    supplies columns;
    supplies signals;
} subject;

typedef struct trial {
    const subject *subject;
    const hard_case *hard;
    const char *setting; /* NULL, or one more NAME=VALUE */
    const char *source;  /* NULL, or text to run in the script's place */
    bool bare;           /* without columns and signals */

    /* In the middle of this epoch, unless 0, the run is saved and goes on in a new pruner. */
    int64_t resume_in;
    const char *resumed_source; /* NULL, or text that the new pruner is opened with */

    bh_warning_fn on_warning; /* or NULL */
    void *user;
} trial;

typedef struct outcome {
    bh_error error; /* its status is BH_OK if the run went well */
    int64_t epoch;  /* the last that was planned, or whose planning failed; 0 for neither */
    uint64_t digests[MAX_EPOCHS]; /* of the plans */
    double slowest_plan;          /* in seconds of the processor's time */
    bh_stats stats;
} outcome;

outcome trial_run(const trial *self);

/* Only loads the script, and has its parameters checked. */
outcome trial_open(const trial *self);

/* Whether the script was stopped at its limit of time or memory. */
bool outcome_is_runaway(const outcome *result);

#endif
