/* The course of a run: the parts that a plan or a load replaces together, or not at all. */
#ifndef BH_PRUNE_COURSE_H
#define BH_PRUNE_COURSE_H

#include "policy/state.h"
#include "prune/history.h"
#include "prune/lineup.h"
#include "prune/schedule.h"

typedef struct bh_course {
    bh_schedule schedule;
    bh_history history; /* what the current plan was made from */
    bh_state state;
    bh_lineup lineup;

    /* Once the run is done, the history with the last epoch in it. It is kept apart so that a
     * finished run can be extended, and then goes on like one that was longer from the start. */
    bh_history outcome;
} bh_course;

/* The history if the epoch ended now, at the cursor. Clear it even after a failure. */
bh_status bh_course_end_epoch(const bh_course *course, const bh_reports *reports, bh_decay decay,
                              bh_history *history, bh_error *error);

static inline const bh_history *bh_course_known(const bh_course *course) {
    return course->schedule.done ? &course->outcome : &course->history;
}

void bh_course_clear(bh_course *course);

#endif
