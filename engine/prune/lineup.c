#include "prune/lineup.h"

#include <string.h>

#include "base/error.h"
#include "base/smaller.h"
#include "column/sort.h"

static bh_sequence *arrange(const bh_draft *draft, bh_key key) {
    if (!draft->order)
        return bh_sequence_shuffled(draft->members, key);
    uint32_t *sorted = bh_column_sort(draft->order, draft->members, key);
    return sorted ? bh_sequence_listed(draft->members, sorted) : NULL;
}

bh_status bh_lineup_seal(bh_lineup *lineup, const bh_draft *draft, bh_key order_key, bool normalize,
                         const char *script, bh_error *error) {
    *lineup = (bh_lineup){0};
    BH_TRY(bh_weights_settle(&lineup->weights, draft, normalize, script, error));
    lineup->sequence = arrange(draft, order_key);
    if (!lineup->sequence) {
        bh_lineup_clear(lineup);
        return BH_FAIL_MEMORY(error, "planning");
    }
    lineup->digest = bh_lineup_digest(lineup);
    return BH_OK;
}

void bh_lineup_reorder(bh_lineup *lineup, bh_sequence *packed, size_t from) {
    if (lineup->unpacked)
        bh_sequence_release(lineup->sequence);
    else
        lineup->unpacked = lineup->sequence;
    lineup->sequence = packed;
    lineup->packed_from = from;
}

bool bh_lineup_move_to_front(bh_lineup *lineup, const bh_mask *front) {
    bh_mask *members = lineup->sequence->members;
    bh_mask *head = bh_sequence_head(lineup->sequence, front->count);
    if (!head)
        return false;
    const size_t bytes = bh_mask_word_count(members->domain) * sizeof *head->words;
    const bool in_place = memcmp(head->words, front->words, bytes) == 0;
    bh_mask_release(head);
    if (in_place)
        return true;

    uint32_t *list = bh_alloc(members->domain->heap, members->count * sizeof *list);
    if (!list)
        return false;
    uint32_t *early = list;
    uint32_t *late = list + front->count;
    uint32_t ids[BH_BLOCK];
    for (size_t first = 0; first < members->count; first += BH_BLOCK) {
        const size_t count = bh_smaller(BH_BLOCK, members->count - first);
        bh_sequence_read(lineup->sequence, first, 1, count, ids);
        for (size_t i = 0; i < count; i++)
            *(bh_mask_has(front, ids[i]) ? early++ : late++) = ids[i];
    }
    bh_sequence *moved = bh_sequence_listed(members, list);
    if (moved)
        bh_lineup_reorder(lineup, moved, front->count);
    return moved;
}

/* Gives what is left of a packed lineup that one's training order. */
static bool keep_packed_order(bh_lineup *trimmed, const bh_lineup *whole, bh_key key) {
    const bh_draft draft = {.members = trimmed->sequence->members,
                            .order = bh_sequence_positions(whole->sequence)};
    bh_sequence *packed = draft.order ? arrange(&draft, key) : NULL;
    bh_column_release(draft.order);
    if (packed)
        bh_lineup_reorder(trimmed, packed, whole->packed_from);
    return packed;
}

bh_status bh_lineup_trim(bh_lineup *lineup, size_t first, size_t count, bh_key key,
                         bh_error *error) {
    const bh_mask *members = lineup->sequence->members;
    bh_mask *head = bh_sequence_head(lineup->sequence, first);
    bh_mask *rest = head ? bh_mask_without(members, head) : NULL;
    bh_mask *spared = rest ? bh_mask_sample(rest, count - first, key) : NULL;
    bh_draft draft = {
        .members = spared ? bh_mask_either(head, spared) : NULL,
        .weights = bh_weights_column(&lineup->weights, members->domain),
        .order = bh_sequence_positions(bh_lineup_planned(lineup)),
    };
    bh_mask_release(spared);
    bh_mask_release(rest);
    bh_mask_release(head);

    bh_lineup trimmed;
    const bh_status status =
        draft.members && draft.weights && draft.order
            ? bh_lineup_seal(&trimmed, &draft, key, false, "the saved plan", error)
            : BH_FAIL_MEMORY(error, "cutting the saved plan");
    bh_draft_clear(&draft);
    if (status == BH_OK && lineup->unpacked && !keep_packed_order(&trimmed, lineup, key)) {
        bh_lineup_clear(&trimmed);
        return BH_FAIL_MEMORY(error, "cutting the saved plan");
    }
    if (status == BH_OK) {
        bh_lineup_clear(lineup);
        *lineup = trimmed;
    }
    return status;
}

/* It covers what determines the order and not the order itself, which no shard works out whole. */
uint64_t bh_lineup_digest(const bh_lineup *lineup) {
    return bh_weights_hash(bh_sequence_hash(0, bh_lineup_planned(lineup)), &lineup->weights);
}

void bh_lineup_clear(bh_lineup *lineup) {
    bh_sequence_release(lineup->unpacked);
    bh_sequence_release(lineup->sequence);
    bh_weights_clear(&lineup->weights);
    *lineup = (bh_lineup){0};
}
