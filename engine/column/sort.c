/* Samples are ordered by value, and equal ones by bh_random_bits(key, id), which no two ids share.
 * That order is total, so how it is reached cannot show: here by radix sort from the top digit,
 * in place, in 12 bytes a sample. */
#include "column/sort.h"

#include "base/parallel.h"
#include "column/formula.h"
#include "column/ordinal.h"
#include "column/stored.h"

enum {
    DIGIT_BITS = 8,
    MAX_BUCKETS = 1 << DIGIT_BITS,
    INSERTION_LIMIT = 24,
    THREADS_FROM = 1 << 16 /* samples */
};

typedef struct tie_break {
    bh_key key;
    bool by_id;
} tie_break;

static uint64_t tie_key(tie_break ties, uint32_t id) {
    return ties.by_id ? id : bh_random_bits(ties.key, id);
}

/* Samples that are next to each other in the order. */
typedef struct range {
    uint64_t *ordinals;
    uint32_t *ids;
    size_t count;
    tie_break ties;
} range;

typedef struct partition {
    range whole;
    size_t buckets;
    size_t task_limit; /* a larger bucket is worth all the threads */
    uint32_t starts[MAX_BUCKETS + 1];
} partition;

static bool precedes(tie_break ties, uint64_t ordinal, uint32_t id, uint64_t other,
                     uint32_t other_id) {
    if (ordinal != other)
        return ordinal < other;
    return tie_key(ties, id) < tie_key(ties, other_id);
}

static void insertion_sort(range part) {
    for (size_t i = 1; i < part.count; i++) {
        const uint64_t ordinal = part.ordinals[i];
        const uint32_t id = part.ids[i];
        size_t at = i;
        for (; at > 0 && precedes(part.ties, ordinal, id, part.ordinals[at - 1], part.ids[at - 1]);
             at--) {
            part.ordinals[at] = part.ordinals[at - 1];
            part.ids[at] = part.ids[at - 1];
        }
        part.ordinals[at] = ordinal;
        part.ids[at] = id;
    }
}

static void swap(range part, size_t a, size_t b) {
    const uint64_t ordinal = part.ordinals[a];
    const uint32_t id = part.ids[a];
    part.ordinals[a] = part.ordinals[b];
    part.ids[a] = part.ids[b];
    part.ordinals[b] = ordinal;
    part.ids[b] = id;
}

/* Moves each sample to the bucket of its digit. Every swap puts one sample in place. The one that
 * comes back waits for the next sweep, so that no swap has to wait for the one before. */
static void distribute(partition *split, uint64_t lowest, int shift) {
    const range part = split->whole;
    uint32_t next[MAX_BUCKETS] = {0};
    for (size_t i = 0; i < part.count; i++)
        next[(part.ordinals[i] - lowest) >> shift]++;
    for (size_t bucket = 0; bucket < split->buckets; bucket++) {
        split->starts[bucket + 1] = split->starts[bucket] + next[bucket];
        next[bucket] = split->starts[bucket];
    }
    for (size_t placed = 0; placed < part.count;) {
        for (size_t bucket = 0; bucket < split->buckets; bucket++) {
            const size_t end = split->starts[bucket + 1];
            for (size_t i = next[bucket]; i < end; i++, placed++)
                swap(part, i, next[(part.ordinals[i] - lowest) >> shift]++);
        }
    }
}

static range bucket_range(const partition *split, size_t bucket) {
    const range whole = split->whole;
    const size_t start = split->starts[bucket];
    return (range){whole.ordinals + start, whole.ids + start, split->starts[bucket + 1] - start,
                   whole.ties};
}

static void sort_range(range part, int threads);

static void sort_small_bucket(void *job, size_t bucket, int worker) {
    (void)worker;
    const partition *split = job;
    const range part = bucket_range(split, bucket);
    if (part.count <= split->task_limit)
        sort_range(part, 1);
}

/* Each level uses up at least 4 of the 128 bits that decide the order, which bounds the depth. */
static void sort_range(range part, int threads) {
    if (part.count <= INSERTION_LIMIT) {
        insertion_sort(part);
        return;
    }
    uint64_t lowest = UINT64_MAX;
    uint64_t highest = 0;
    for (size_t i = 0; i < part.count; i++) {
        lowest = part.ordinals[i] < lowest ? part.ordinals[i] : lowest;
        highest = part.ordinals[i] > highest ? part.ordinals[i] : highest;
    }
    if (lowest == highest) {
        for (size_t i = 0; i < part.count; i++)
            part.ordinals[i] = tie_key(part.ties, part.ids[i]);
        lowest = 0;
        highest = UINT64_MAX;
    }

    const int count_bits = 63 - __builtin_clzll(part.count);
    const int shift =
        bh_digit_shift(highest - lowest, count_bits < DIGIT_BITS ? count_bits : DIGIT_BITS);
    const bool shared = threads > 1 && part.count >= THREADS_FROM;
    partition split = {
        .whole = part,
        .buckets = ((highest - lowest) >> shift) + 1,
        .task_limit = part.count / 8,
    };
    distribute(&split, lowest, shift);
    if (shared)
        bh_parallel(threads, split.buckets, sort_small_bucket, &split);
    for (size_t bucket = 0; bucket < split.buckets; bucket++) {
        const range rest = bucket_range(&split, bucket);
        if (rest.count > (shared ? split.task_limit : 1))
            sort_range(rest, threads);
    }
}

typedef struct gathering {
    const bh_column *column;
    const bh_mask *members;
    range all;
} gathering;

static void gather_members(void *job, bh_slice slice) {
    const gathering *from = job;
    for (size_t block = slice.first_block; block < slice.end_block; block++) {
        uint16_t offsets[BH_BLOCK];
        const size_t count = bh_mask_offsets(from->members, block, offsets);
        if (count == 0)
            continue;
        BH_BLOCK_BUFFER(values);
        bh_column_read(from->column, block, values);
        const size_t first = from->members->before[block];
        for (size_t i = 0; i < count; i++) {
            const double value = values[offsets[i]];
            from->all.ordinals[first + i] = isnan(value) ? UINT64_MAX : bh_ordinal(value);
            from->all.ids[first + i] = (uint32_t)(block * BH_BLOCK + offsets[i]);
        }
    }
}

uint32_t *bh_column_sort(const bh_column *column, const bh_mask *members, bh_key key) {
    const bh_domain *domain = column->domain;
    uint32_t *ids = bh_alloc(domain->heap, members->count * sizeof *ids);
    uint64_t *ordinals = ids ? bh_alloc(domain->heap, members->count * sizeof *ordinals) : NULL;
    if (!ordinals) {
        bh_free(ids);
        return NULL;
    }
    gathering job = {column, members, {ordinals, ids, members->count, {key, domain->ties_by_id}}};
    bh_for_slices(domain, gather_members, &job);
    sort_range(job.all, domain->threads);
    bh_free(ordinals);
    return ids;
}

bh_column *bh_column_rank(const bh_column *column, bh_key key) {
    bh_mask *present = bh_column_present(column);
    uint32_t *ids = present ? bh_column_sort(column, present, key) : NULL;
    bh_stored *ranks = ids ? bh_stored_new(column->domain, BH_STORAGE_U32) : NULL;
    if (ranks) {
        uint32_t *places = ranks->values;
        memset(places, 0xff, column->domain->length * sizeof *places); /* missing */
        for (size_t place = 0; place < present->count; place++)
            places[ids[place]] = (uint32_t)place;
    }
    bh_free(ids);
    bh_mask_release(present);
    return ranks ? &ranks->column : NULL;
}
