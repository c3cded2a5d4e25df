/* What a pruner tells its host as a run goes on: events and warnings. docs/events.md lists them. */
#ifndef BH_PRUNE_JOURNAL_H
#define BH_PRUNE_JOURNAL_H

#include "prune/pruner.h"

/* What is known about a plan only while it is being made. */
typedef struct bh_plan_notes {
    int64_t selected; /* by the script */
    int64_t filled;   /* after filling it up to a step, and before any cut */
    int64_t non_finite;
    double seconds;
    char *log;
} bh_plan_notes;

void bh_journal_start(bh_pruner *pruner);
void bh_journal_plan(bh_pruner *pruner, const bh_plan_notes *notes);
void bh_journal_done(bh_pruner *pruner, const bh_history *outcome);

/* `kind` is "checkpoint" or "resume", and `path` is NULL for a buffer. */
void bh_journal_checkpoint(bh_pruner *pruner, const char *kind, const char *path, size_t bytes);

/* The groups of fields that events and the description of a checkpoint share. */
void bh_event_settings(bh_event *event, const bh_settings *settings, const bh_schedule *schedule);
void bh_event_position(bh_event *event, const bh_schedule *schedule);

#endif
