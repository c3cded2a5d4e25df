#include "prune/course.h"

#include "base/error.h"

/* The samples that the cursor has passed. Those are the plan's first, unless the host skipped some
 * or trained in an order of its own. Then some of the first have no loss, and later ones stand in
 * for them. If more of the later ones have a loss than that, they were scored and not trained on.
 */
static bh_mask *trained_samples(const bh_course *course, const bh_reports *reports) {
    bh_sequence *plan = course->lineup.sequence;
    bh_mask *head = bh_sequence_head(plan, (size_t)bh_schedule_trained(&course->schedule));
    if (!head || head->count == plan->members->count)
        return head;
    bh_mask *with_loss = bh_reports_mask(reports);
    bh_mask *reported = with_loss ? bh_mask_both(with_loss, plan->members) : NULL;
    bh_mask *passed_over = reported ? bh_mask_without(head, reported) : NULL;
    bh_mask *trained = NULL;
    if (passed_over && reported->count > head->count) {
        trained = bh_mask_retain(head);
    } else if (passed_over) {
        bh_mask *others =
            bh_mask_sample(passed_over, head->count - reported->count, course->lineup.digest);
        trained = others ? bh_mask_either(reported, others) : NULL;
        bh_mask_release(others);
    }
    bh_mask_release(passed_over);
    bh_mask_release(reported);
    bh_mask_release(with_loss);
    bh_mask_release(head);
    return trained;
}

bh_status bh_course_follow_reports(bh_course *course, const bh_reports *reports, bh_error *error) {
    bh_mask *trained = trained_samples(course, reports);
    const bool moved = trained && bh_lineup_move_to_front(&course->lineup, trained);
    bh_mask_release(trained);
    return moved ? BH_OK : BH_FAIL_MEMORY(error, "finding what is left of the epoch");
}

bh_status bh_course_end_epoch(const bh_course *course, bh_reports *reports, bh_decay decay,
                              bh_history *history, bh_error *error) {
    const bh_sequence *plan = course->lineup.sequence;
    bh_mask *trained = plan ? trained_samples(course, reports) : NULL;
    const bool merged =
        (trained || !plan) && bh_history_next(history, &course->history, reports, trained, decay);
    bh_mask_release(trained);
    return merged ? BH_OK : BH_FAIL_MEMORY(error, "merging the epoch's losses");
}

void bh_course_clear(bh_course *course) {
    bh_lineup_clear(&course->lineup);
    bh_history_clear(&course->history);
}
