/* The pruner's parts, for the files that implement billhook.h. */
#ifndef BH_PRUNE_PRUNER_H
#define BH_PRUNE_PRUNER_H

#include "policy/steward.h"
#include "prune/course.h"
#include "prune/placement.h"
#include "prune/runner.h"
#include "store/events.h"
#include "sync/team.h"

struct bh_pruner {
    bh_heap heap;
    bh_domain domain;
    bh_settings settings;
    const bh_runner *runner;
    bh_team team;
    bh_events events;
    bh_attached attached;

    bh_steward steward; /* has no script yet if the config said that it is resuming */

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

#endif
