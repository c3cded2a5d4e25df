#include "prune/draft.h"

#include "column/formula.h"
#include "column/sort.h"

void bh_draft_clear(bh_draft *draft) {
    bh_mask_release(draft->members);
    bh_column_release(draft->weights);
    bh_mask_release(draft->boosted);
    bh_column_release(draft->order);
    *draft = (bh_draft){0};
}

/* Takes over a new reference, unless making it failed. */
static bool replace(bh_mask **slot, bh_mask *mask) {
    if (!mask)
        return false;
    bh_mask_release(*slot);
    *slot = mask;
    return true;
}

bh_column *bh_draft_weights(const bh_draft *draft) {
    const bh_domain *domain = draft->members->domain;
    bh_column *base =
        draft->weights ? bh_column_retain(draft->weights) : bh_column_constant(domain, 1);
    if (!base || !draft->boosted)
        return base;
    bh_column *boost = bh_column_constant(domain, draft->boost);
    bh_column *raised = boost ? bh_column_binary(BH_MULTIPLY, base, boost) : NULL;
    bh_column *weights = raised ? bh_column_where(draft->boosted, raised, base) : NULL;
    bh_column_release(raised);
    bh_column_release(boost);
    bh_column_release(base);
    return weights;
}

void bh_draft_weigh(bh_draft *draft, bh_column *weights) {
    bh_column_retain(weights);
    bh_column_release(draft->weights);
    bh_mask_release(draft->boosted);
    draft->weights = weights;
    draft->boosted = NULL;
}

void bh_draft_order(bh_draft *draft, bh_column *order) {
    bh_column_retain(order);
    bh_column_release(draft->order);
    draft->order = order;
}

/* Frees the boost for another use, without changing any weight. */
static bool fold_boost(bh_draft *draft) {
    if (!draft->boosted)
        return true;
    bh_column *weights = bh_draft_weights(draft);
    if (!weights)
        return false;
    bh_draft_weigh(draft, weights);
    bh_column_release(weights);
    return true;
}

/* Of the members in `pool`, only `survivors` stay. */
static bool keep_survivors(bh_draft *draft, const bh_mask *pool, const bh_mask *survivors) {
    bh_mask *dropped = bh_mask_without(pool, survivors);
    const bool done = dropped && replace(&draft->members, bh_mask_without(draft->members, dropped));
    bh_mask_release(dropped);
    return done;
}

bool bh_draft_thin(bh_draft *draft, const bh_mask *mask, double keep, bh_key key) {
    bh_mask *pool = bh_mask_both(draft->members, mask);
    if (!pool)
        return false;
    bh_mask *survivors = bh_mask_sample(pool, (size_t)bh_share(keep, (double)pool->count), key);
    const bool done = survivors && fold_boost(draft) && keep_survivors(draft, pool, survivors);
    if (done && keep < 1 && survivors->count > 0) {
        draft->boosted = bh_mask_retain(survivors);
        draft->boost = 1 / keep;
    }
    bh_mask_release(survivors);
    bh_mask_release(pool);
    return done;
}

/* The chance of every sample: 1 outside the mask, and where it is missing. */
static bh_column *complete_chances(bh_mask *mask, bh_column *chances) {
    bh_column *certain = bh_column_constant(mask->domain, 1);
    bh_column *given = bh_column_where(mask, chances, NULL);
    bh_column *complete = certain && given ? bh_column_binary(BH_FILL, given, certain) : NULL;
    bh_column_release(given);
    bh_column_release(certain);
    return complete;
}

bool bh_draft_thin_by(bh_draft *draft, bh_mask *mask, bh_column *chances, bh_key key) {
    bh_column *chance = complete_chances(mask, chances);
    bh_column *draws = bh_column_uniform(mask->domain, key);
    bh_column *before = bh_draft_weights(draft);
    bh_column *after = chance && before ? bh_column_binary(BH_DIVIDE, before, chance) : NULL;
    bh_mask *lucky = after && draws ? bh_column_compare(BH_LT, draws, chance) : NULL;
    const bool done = lucky && replace(&draft->members, bh_mask_both(draft->members, lucky));
    if (done)
        bh_draft_weigh(draft, after);
    bh_mask_release(lucky);
    bh_column_release(after);
    bh_column_release(before);
    bh_column_release(draws);
    bh_column_release(chance);
    return done;
}

bool bh_draft_cut(bh_draft *draft, size_t count, bh_key key) {
    return replace(&draft->members, bh_mask_sample(draft->members, count, key));
}

bool bh_draft_limit(bh_draft *draft, size_t count, bh_key key) {
    if (!draft->order || count >= draft->members->count)
        return bh_draft_cut(draft, count, key);
    uint32_t *sorted = bh_column_sort(draft->order, draft->members, key);
    bh_mask *head = sorted ? bh_mask_none(draft->members->domain) : NULL;
    if (head) {
        for (size_t i = 0; i < count; i++)
            bh_mask_add(head, sorted[i]);
        bh_mask_seal(head);
    }
    bh_free(sorted);
    return replace(&draft->members, head);
}

/* Sets the weight of every other sample to 1, so that any of them may join. */
static bool level_outsiders(bh_draft *draft) {
    if (draft->boosted && !replace(&draft->boosted, bh_mask_both(draft->boosted, draft->members)))
        return false;
    if (!draft->weights)
        return true;
    bh_column *one = bh_column_constant(draft->members->domain, 1);
    bh_column *weights = one ? bh_column_where(draft->members, draft->weights, one) : NULL;
    bh_column_release(one);
    if (!weights)
        return false;
    bh_column_release(draft->weights);
    draft->weights = weights;
    return true;
}

bool bh_draft_fill(bh_draft *draft, size_t count, bh_key key) {
    if (draft->members->count >= count)
        return true;
    bh_mask *others = bh_mask_invert(draft->members);
    bh_mask *added = others ? bh_mask_sample(others, count - draft->members->count, key) : NULL;
    const bool done = added && level_outsiders(draft) &&
                      replace(&draft->members, bh_mask_either(draft->members, added));
    bh_mask_release(added);
    bh_mask_release(others);
    return done;
}
