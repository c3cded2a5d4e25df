/* The pruner's parts, for the files that implement billhook.h. */
#ifndef BH_PRUNE_PRUNER_H
#define BH_PRUNE_PRUNER_H

#include "prune/lineup.h"
#include "prune/runner.h"

struct bh_pruner {
    bh_heap heap;
    bh_domain domain;
    bh_settings settings;
    const bh_runner *runner;
    bh_script script;
    bh_attached attached;

    /* The run. A plan replaces all of these together, or none. */
    bh_schedule schedule;
    bh_history history;
    bh_state state;
    bh_lineup lineup;
    bh_reports reports;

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

void bh_pruner_warn(bh_pruner *pruner, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
