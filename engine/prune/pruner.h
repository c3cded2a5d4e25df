/* The pruner's parts, for the files that implement billhook.h. */
#ifndef BH_PRUNE_PRUNER_H
#define BH_PRUNE_PRUNER_H

#include "policy/policy.h"
#include "prune/course.h"
#include "prune/placement.h"
#include "prune/runner.h"
#include "store/events.h"
#include "sync/team.h"

/* The policy as a config named it. Any part may be NULL. */
typedef struct bh_request {
    char *policy;
    char *source;
    char *params;
} bh_request;

/* Hashes of the request that a run was started with, by which a resume tells a host that has
 * changed its mind from one that has merely been restarted. */
typedef struct bh_origin {
    uint64_t policy;
    uint64_t params;
} bh_origin;

bh_origin bh_origin_of(const bh_request *request);

struct bh_pruner {
    bh_heap heap;
    bh_domain domain;
    bh_settings settings;
    const bh_runner *runner;
    bh_team team;
    bh_events events;
    bh_attached attached;

    bh_request request;
    bh_origin origin;
    bh_policy policy; /* has no script yet if the config said that it is resuming */

    bh_course course;
    bh_reports reports;
    bh_placement placement;
    int64_t start; /* the position that shards count from: 0, except in a resumed epoch */
    bool just_loaded;
    int64_t synced_cursor; /* where the ranks last had the same reports */

    bh_error error;
};

/* bh_pruner_open, with the parts that the engine only knows as tables. */
bh_status bh_pruner_create(const bh_config *config, const bh_runner *runner, bh_pruner **pruner,
                           bh_error *error);

/* Fails with BH_ERROR_ORDER unless there is a current plan, for a call that would `action`. */
bh_status bh_pruner_require_plan(bh_pruner *pruner, const char *action);

/* The current plan's length with its padding. */
int64_t bh_pruner_padded_length(const bh_pruner *pruner);

/* The conditions for running a script in an epoch. */
bh_run bh_pruner_run(bh_pruner *pruner, const bh_script *script, int64_t epoch);

/* Loads a script and resolves its parameters, unless that has been done. */
bh_status bh_pruner_check_script(bh_pruner *pruner, bh_script *script);

/* Opens the policy that the config named, unless one is running. */
bh_status bh_pruner_require_policy(bh_pruner *pruner);

/* Looks for an edit of the policy's file, if this rank is the one to watch it. */
bh_status bh_pruner_look(bh_pruner *pruner, bh_edit *edit);

/* bh_pruner_reload, for a policy that need not be the pruner's own yet. */
bh_status bh_pruner_hand_over(bh_pruner *pruner, bh_policy *policy, const char *name,
                              const char *source, const char *params);

#endif
