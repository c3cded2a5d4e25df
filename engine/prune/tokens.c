#include "prune/tokens.h"

#include "base/smaller.h"

/* NULL unless every sample has a length. */
static const bh_stored *find_lengths(const bh_attached *attached, double *sum) {
    const size_t index = bh_attached_find(attached, BH_LENGTH_COLUMN);
    if (index == attached->count)
        return NULL;
    const bh_stored *lengths = attached->columns[index].values;
    const bh_summary summary = bh_column_summarize(&lengths->column);
    if (summary.count < lengths->column.domain->length || summary.min < 0 || isinf(summary.sum))
        return NULL;
    *sum = summary.sum;
    return lengths;
}

static double visited_or_planned(const bh_stored *lengths, const bh_epoch_state *epoch_state) {
    const bh_domain *domain = lengths->column.domain;
    const bh_mask *members = epoch_state->sealed.sequence->members;
    double sum = 0;
    double length[BH_BLOCK];
    double visits[BH_BLOCK];
    for (size_t first = 0; first < domain->length; first += BH_BLOCK) {
        bh_column_read(&lengths->column, first / BH_BLOCK, length);
        bh_column_read(&epoch_state->history.visits->column, first / BH_BLOCK, visits);
        for (size_t i = 0; i < bh_smaller(BH_BLOCK, domain->length - first); i++)
            sum += length[i] * (visits[i] + bh_mask_has(members, first + i));
    }
    return sum;
}

static double past_the_cursor(const bh_stored *lengths, const bh_epoch_state *epoch_state) {
    const size_t kept = (size_t)epoch_state->schedule.kept;
    double sum = 0;
    uint32_t ids[BH_BLOCK];
    for (size_t first = (size_t)epoch_state->schedule.cursor; first < kept; first += BH_BLOCK) {
        const size_t count = bh_smaller(BH_BLOCK, kept - first);
        bh_sequence_read(epoch_state->sealed.sequence, first, 1, count, ids);
        for (size_t i = 0; i < count; i++)
            sum += bh_stored_at(lengths, ids[i]);
    }
    return sum;
}

/* Of the `members` that are not in `except`, which may be NULL. */
static double tokens_of(const bh_stored *lengths, const bh_mask *members, const bh_mask *except) {
    double sum = 0;
    for (size_t word = 0; word < bh_mask_word_count(members->domain); word++) {
        uint64_t bits = members->words[word] & ~(except ? except->words[word] : 0);
        for (; bits; bits &= bits - 1)
            sum += bh_stored_at(lengths, word * 64 + (size_t)__builtin_ctzll(bits));
    }
    return sum;
}

void bh_add_plan_tokens(bh_epoch_state *next, const bh_epoch_state *last,
                        const bh_attached *attached) {
    if (next->schedule.dataset_tokens == 0)
        return;
    const bh_stored *lengths =
        attached->columns[bh_attached_find(attached, BH_LENGTH_COLUMN)].values;
    if (last->sealed.sequence)
        next->schedule.tokens -=
            tokens_of(lengths, last->sealed.sequence->members, next->history.trained);
    next->schedule.tokens += tokens_of(lengths, next->sealed.sequence->members, NULL);
}

void bh_count_tokens(bh_epoch_state *epoch_state, const bh_attached *attached) {
    bh_schedule *schedule = &epoch_state->schedule;
    schedule->dataset_tokens = schedule->tokens = 0;
    const bh_stored *lengths = find_lengths(attached, &schedule->dataset_tokens);
    if (!lengths || !epoch_state->sealed.sequence)
        return;
    schedule->tokens = visited_or_planned(lengths, epoch_state);
    if (schedule->done)
        schedule->tokens -= past_the_cursor(lengths, epoch_state);
}
