/* These loops run on one thread, in id order: that fixes the order of each group's sum and draws
 * without a table per slice, which many small groups could not afford. */

#include "column/group.h"

#include <string.h>

#include "base/prefetch.h"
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

/* As data that is read once, so that it does not push a table of groups out of the cache. */
BH_PREFETCHING void prefetch_next_block(const uint32_t *number) {
    __builtin_prefetch(number + BH_BLOCK, 0, 0);
}

/* Samples with no group share one more slot at the end of a table, which spares every loop below a
 * branch that it could not predict. */
static size_t slot_of(bh_groups groups, size_t number) {
    return number < groups.count ? number : groups.count;
}

enum {
    AHEAD = 32
};

/* Some of a block's samples. With their slots known, a loop can fetch its entries ahead. */
typedef struct slot_list {
    size_t count;
    uint16_t offsets[BH_BLOCK];
    uint32_t slots[BH_BLOCK + AHEAD];
} slot_list;

static void list_slots(bh_groups groups, const uint32_t *numbers, const uint64_t *words,
                       slot_list *list) {
    list->count = groups.numbers->column.domain->kernels->list_bits(words, list->offsets);
    for (size_t i = 0; i < list->count; i++) {
        prefetch_next_block(numbers + list->offsets[i]);
        list->slots[i] = (uint32_t)slot_of(groups, numbers[list->offsets[i]]);
    }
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

/* Leaves out the samples with no group, each of which would wait for the last one's sum. */
static void total_groups(const bh_column *column, bh_groups groups, group_total *totals) {
    const bh_kernels *kernels = column->domain->kernels;
    BH_BLOCK_BUFFER(values);
    uint32_t room[BH_BLOCK];
    uint64_t present[BH_BLOCK_WORDS];
    uint64_t grouped[BH_BLOCK_WORDS];
    slot_list list = {0};
    for (size_t block = 0; block < column->domain->blocks; block++) {
        bh_column_read(column, block, values);
        const uint32_t *numbers = read_numbers(groups, block, room);
        kernels->compare(BH_EQ, values, values, present);
        memset(grouped, 0xff, sizeof grouped);
        kernels->keep_below(grouped, numbers, (uint32_t)groups.count);
        for (size_t i = 0; i < BH_BLOCK_WORDS; i++)
            present[i] &= grouped[i];
        list_slots(groups, numbers, present, &list);
        for (size_t i = 0; i < list.count; i++) {
            __builtin_prefetch(totals + list.slots[i + AHEAD], 1);
            const double value = values[list.offsets[i]];
            group_total *total = &totals[list.slots[i]];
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
    for (size_t line = 0; line < BH_BLOCK; line += 16) {
        prefetch_next_block(numbers + line);
        for (size_t i = line; i < line + 16; i++)
            values[i] = self->table[slot_of(groups, numbers[i])];
    }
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
    slot_list list;
    for (size_t block = 0; counts && block < mask->domain->blocks; block++) {
        list_slots(groups, read_numbers(groups, block, room), bh_mask_block(mask, block), &list);
        for (size_t i = 0; i < list.count; i++)
            counts[list.slots[i]]++;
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
    slot_list list = {0};
    uint32_t passed_over[BH_BLOCK] = {0};
    for (size_t block = 0; block < mask->domain->blocks; block++) {
        list_slots(groups, read_numbers(groups, block, room), bh_mask_block(mask, block), &list);
        const size_t before = mask->before[block];
        for (size_t i = 0; i < list.count; i++) {
            __builtin_prefetch(quotas + list.slots[i + AHEAD], 1);
            quota *group = &quotas[list.slots[i]];
            passed_over[i] = bh_random_below(key, before + i, group->left--) >= group->wanted;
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
