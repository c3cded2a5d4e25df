#include "prune/course.h"

#include "base/error.h"

bh_status bh_course_end_epoch(const bh_course *course, bh_reports *reports, bh_decay decay,
                              bh_history *history, bh_error *error) {
    bh_sequence *plan = course->lineup.sequence;
    bh_mask *trained =
        plan ? bh_sequence_head(plan, (size_t)bh_schedule_trained(&course->schedule)) : NULL;
    const bool merged =
        (trained || !plan) && bh_history_next(history, &course->history, reports, trained, decay);
    bh_mask_release(trained);
    return merged ? BH_OK : BH_FAIL_MEMORY(error, "merging the epoch's losses");
}

void bh_course_clear(bh_course *course) {
    bh_lineup_clear(&course->lineup);
    bh_state_clear(&course->state);
    bh_history_clear(&course->history);
}
