/* These loops run on one thread, in id order: that fixes the order of each group's sum and draws
 * without a table per slice, which many small groups could not afford. */

#include "column/group.h"

#include <string.h>

#include "column/column.h"
#include "column/formula.h"
#include "column/kernels.h"
#include "column/sort.h"

bool bh_groups_view(bh_stored *numbers, bh_groups *groups) {
    if (numbers->storage != BH_STORAGE_U8 && numbers->storage != BH_STORAGE_U32)
        return false;
    const bh_summary summary = bh_column_summarize(&numbers->column);
    *groups = (bh_groups){numbers, summary.count ? (size_t)summary.max + 1 : 0};
    return groups->count <= BH_ALWAYS_ALLOWED_GROUPS ||
           groups->count <= numbers->column.domain->length;
}

/* A block's group numbers, with UINT32_MAX for none. */
static const uint32_t *read_numbers(bh_groups groups, size_t block, uint32_t *restrict room) {
    if (groups.numbers->storage == BH_STORAGE_U32)
        return bh_stored_block(groups.numbers, block);
    const uint8_t *narrow = bh_stored_block(groups.numbers, block);
    for (size_t i = 0; i < BH_BLOCK; i++)
        room[i] = narrow[i] == UINT8_MAX ? UINT32_MAX : narrow[i];
    return room;
}

/* Samples with no group share one more slot at the end of a table, which spares every loop below a
 * branch that it could not predict. */
static size_t slot_of(bh_groups groups, size_t number) {
    return number < groups.count ? number : groups.count;
}

static void *new_table(bh_groups groups, size_t entry_size) {
    return bh_alloc_zeroed(groups.numbers->column.domain->heap, (groups.count + 1) * entry_size);
}

/* ---- Statistics ------------------------------------------------------------------------------ */

/* Values are summed as offsets from the group's first, rounded to a float. Equal values then have
 * equal offsets of at most 29 bits, which sum exactly. At 16 bytes, the 60,000 batches of ten
 * million samples fit a 1 MiB cache. */
typedef struct group_total {
    double offsets;
    float origin;
    uint32_t count;
} group_total;

static void total_groups(const bh_column *column, bh_groups groups, group_total *totals) {
    const bh_kernels *kernels = column->domain->kernels;
    BH_BLOCK_BUFFER(values);
    uint32_t room[BH_BLOCK];
    uint64_t present[BH_BLOCK_WORDS];
    uint16_t offsets[BH_BLOCK];
    for (size_t block = 0; block < column->domain->blocks; block++) {
        bh_column_read(column, block, values);
        const uint32_t *numbers = read_numbers(groups, block, room);
        kernels->compare(BH_EQ, values, values, present);
        const size_t count = kernels->list_bits(present, offsets);
        for (size_t i = 0; i < count; i++) {
            const double value = values[offsets[i]];
            group_total *total = &totals[slot_of(groups, numbers[offsets[i]])];
            if (total->count++ == 0)
                total->origin = isinf((float)value) ? 0 : (float)value;
            total->offsets += value - total->origin;
        }
    }
}

static double finish(group_total total, bh_group_statistic statistic) {
    switch (statistic) {
    case BH_GROUP_COUNT:
        return total.count;
    case BH_GROUP_SUM:
        return (double)total.origin * total.count + total.offsets;
    case BH_GROUP_MEAN:
        return total.origin + total.offsets / total.count;
    }
    return NAN;
}

typedef struct lookup {
    bh_column column;
    bh_groups groups;
    double *table;
} lookup;

static void read_lookup(const bh_column *column, size_t block, double *values) {
    const lookup *self = (const lookup *)column;
    uint32_t room[BH_BLOCK];
    const bh_groups groups = self->groups;
    const uint32_t *numbers = read_numbers(groups, block, room);
    for (size_t i = 0; i < BH_BLOCK; i++)
        values[i] = self->table[slot_of(groups, numbers[i])];
}

static void drop_lookup(bh_column *column) {
    lookup *self = (lookup *)column;
    bh_column_release(&self->groups.numbers->column);
    bh_free(self->table);
}

bh_column *bh_column_by_group(const bh_column *column, bh_groups groups,
                              bh_group_statistic statistic) {
    static const bh_column_kind kind = {.read = read_lookup, .drop = drop_lookup};
    lookup *self = bh_column_new(column->domain, &kind, sizeof *self);
    if (!self)
        return NULL;
    bh_column_retain(&groups.numbers->column);
    self->groups = groups;
    self->table = new_table(groups, sizeof(double));
    group_total *totals = self->table ? new_table(groups, sizeof *totals) : NULL;
    if (!totals) {
        bh_column_release(&self->column);
        return NULL;
    }
    total_groups(column, groups, totals);
    for (size_t group = 0; group < groups.count; group++)
        self->table[group] = finish(totals[group], statistic);
    self->table[groups.count] = NAN;
    bh_free(totals);
    return &self->column;
}

/* ---- Ranks ----------------------------------------------------------------------------------- */

static size_t slot_of_sample(bh_groups groups, uint32_t id) {
    if (groups.numbers->storage == BH_STORAGE_U32)
        return slot_of(groups, ((const uint32_t *)groups.numbers->values)[id]);
    return slot_of(groups, ((const uint8_t *)groups.numbers->values)[id]);
}

bh_column *bh_column_rank_by_group(const bh_column *column, bh_groups groups, bh_key key) {
    bh_mask *present = bh_column_present(column);
    uint32_t *ids = present ? bh_column_sort(column, present, key) : NULL;
    uint32_t *counts = ids ? new_table(groups, sizeof *counts) : NULL;
    bh_stored *ranks = counts ? bh_stored_new(column->domain, BH_STORAGE_U32) : NULL;
    if (ranks) {
        uint32_t *places = ranks->values;
        memset(places, 0xff, column->domain->length * sizeof *places); /* missing */
        for (size_t i = 0; i < present->count; i++) {
            const size_t slot = slot_of_sample(groups, ids[i]);
            if (slot < groups.count)
                places[ids[i]] = counts[slot]++;
        }
    }
    bh_free(counts);
    bh_free(ids);
    bh_mask_release(present);
    return ranks ? &ranks->column : NULL;
}

/* ---- Sampling -------------------------------------------------------------------------------- */

uint32_t *bh_mask_count_by_group(const bh_mask *mask, bh_groups groups) {
    uint32_t *counts = new_table(groups, sizeof *counts);
    uint32_t room[BH_BLOCK];
    uint16_t offsets[BH_BLOCK];
    for (size_t block = 0; counts && block < mask->domain->blocks; block++) {
        const uint32_t *numbers = read_numbers(groups, block, room);
        const size_t count = bh_mask_offsets(mask, block, offsets);
        for (size_t i = 0; i < count; i++)
            counts[slot_of(groups, numbers[offsets[i]])]++;
    }
    return counts;
}

typedef struct quota {
    uint32_t left;   /* members still to come */
    uint32_t wanted; /* of those */
} quota;

/* Selection sampling (Knuth's Algorithm S), for all groups at once: each member in turn is drawn
 * with chance wanted / left, which ends on the exact count and favours no subset. */
static void draw_members(const bh_mask *mask, bh_groups groups, quota *quotas, bh_key key,
                         bh_mask *drawn) {
    uint32_t room[BH_BLOCK];
    uint16_t offsets[BH_BLOCK];
    uint32_t passed_over[BH_BLOCK] = {0};
    for (size_t block = 0; block < mask->domain->blocks; block++) {
        const uint32_t *numbers = read_numbers(groups, block, room);
        const size_t count = bh_mask_offsets(mask, block, offsets);
        for (size_t i = 0; i < count; i++) {
            quota *group = &quotas[slot_of(groups, numbers[offsets[i]])];
            const uint64_t ticket = bh_random_below(key, mask->before[block] + i, group->left--);
            passed_over[i] = ticket >= group->wanted;
            group->wanted -= !passed_over[i];
        }
        uint64_t *words = bh_mask_block(drawn, block);
        memcpy(words, bh_mask_block(mask, block), BH_BLOCK_WORDS * sizeof(uint64_t));
        mask->domain->kernels->keep_below(words, passed_over, 1);
    }
    bh_mask_seal(drawn);
}

bh_mask *bh_mask_sample_by_group(const bh_mask *mask, bh_groups groups, double fraction,
                                 bh_key key) {
    uint32_t *counts = bh_mask_count_by_group(mask, groups);
    quota *quotas = counts ? new_table(groups, sizeof *quotas) : NULL;
    bh_mask *drawn = quotas ? bh_mask_none(mask->domain) : NULL;
    if (drawn) {
        for (size_t group = 0; group < groups.count; group++)
            quotas[group] = (quota){counts[group], (uint32_t)bh_share(fraction, counts[group])};
        quotas[groups.count] = (quota){counts[groups.count], 0};
        draw_members(mask, groups, quotas, key, drawn);
    }
    bh_free(quotas);
    bh_free(counts);
    return drawn;
}
