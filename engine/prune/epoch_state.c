
#include "prune/epoch_state.h"

#include "base/error.h"

/* The samples that the cursor has passed. Those are the plan's first, unless the host skipped some
 * or trained in an order of its own. Then some of the first have no loss, and later ones stand in
 * for them. If more of the later ones have a loss than that, they were scored and not trained on.
 */
static bh_mask *trained_samples(const bh_epoch_state *epoch_state, const bh_reports *reports) {
    bh_sequence *plan = epoch_state->sealed.sequence;
    bh_mask *head = bh_sequence_head(plan, (size_t)bh_schedule_trained(&epoch_state->schedule));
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
            bh_mask_sample(passed_over, head->count - reported->count, epoch_state->sealed.digest);
        trained = others ? bh_mask_either(reported, others) : NULL;
        bh_mask_release(others);
    }
    bh_mask_release(passed_over);
    bh_mask_release(reported);
    bh_mask_release(with_loss);
    bh_mask_release(head);
    return trained;
}

bh_status bh_epoch_state_follow_reports(bh_epoch_state *epoch_state, const bh_reports *reports,
                                        bh_error *error) {
    bh_mask *trained = trained_samples(epoch_state, reports);
    const bool moved = trained && bh_sealed_plan_move_to_front(&epoch_state->sealed, trained);
    bh_mask_release(trained);
    return moved ? BH_OK : BH_FAIL_MEMORY(error, "finding what is left of the epoch");
}

bh_status bh_epoch_state_end_epoch(const bh_epoch_state *epoch_state, bh_reports *reports,
                                   bh_decay decay, bh_history *history, bh_error *error) {
    const bh_sequence *plan = epoch_state->sealed.sequence;
    bh_mask *trained = plan ? trained_samples(epoch_state, reports) : NULL;
    const bool merged = (trained || !plan) &&
                        bh_history_next(history, &epoch_state->history, reports, trained, decay);
    bh_mask_release(trained);
    return merged ? BH_OK : BH_FAIL_MEMORY(error, "merging the epoch's losses");
}

void bh_epoch_state_clear(bh_epoch_state *epoch_state) {
    bh_sealed_plan_clear(&epoch_state->sealed);
    bh_history_clear(&epoch_state->history);
}
