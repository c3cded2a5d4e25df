/* Copying ids and weights out of a sealed plan.
 *
 * A shuffled plan looks its members up at random, at up to three cache misses each. So a long read
 * is a sweep: it sorts the positions into buckets of neighbouring members, looks up one bucket at a
 * time, and puts the results back in order. The host's buffer is its only scratch space. At ten
 * million samples that takes a third of the time. */
#include <string.h>

#include "base/parallel.h"
#include "base/smaller.h"
#include "prune/sealed_plan.h"

enum {
    TILE = 16 * BH_BLOCK, /* positions that are sorted together, within the second-level cache */
    FEW_BUCKETS = 64,
    BUCKETS = 256,
    CACHED_BYTES = 1 << 20, /* tables this small are looked up directly */
    DIRECT_TASK = 32 * BH_BLOCK,
    CACHE_LINE = 64
};

typedef struct reading {
    const bh_sealed_plan *sealed;
    size_t first;
    size_t stride;
    size_t count;
    int64_t *ids;
    float *weights;
} reading;

/* `count` of the positions, or as many as there are, after the first `skipped`. */
static reading part_of(reading read, size_t skipped, size_t count) {
    read.first += skipped * read.stride;
    read.count = bh_smaller(count, read.count - skipped);
    read.ids = read.ids ? read.ids + skipped : NULL;
    read.weights = read.weights ? read.weights + skipped : NULL;
    return read;
}

/* `tickets` has room for BH_FEISTEL_BATCH more than are read. */
static void draw_tickets(reading read, uint32_t *tickets) {
    const bh_sequence *sequence = read.sealed->sequence;
    const size_t kept = sequence->members->count;
    for (size_t done = 0; done < read.count;) {
        const size_t position = (read.first + done * read.stride) % kept;
        const size_t before_wrap = (kept - position + read.stride - 1) / read.stride;
        const size_t count = bh_smaller(bh_smaller(read.count - done, BH_BLOCK), before_wrap);
        bh_sequence_tickets(sequence, position, read.stride, count, tickets + done);
        done += count;
    }
}

/* Turns tickets into ids, and finds their weights unless `found` is NULL. */
static void look_up(const bh_sealed_plan *sealed, size_t count, uint32_t *tickets,
                    float *restrict found) {
    const bh_weights weights = sealed->weights; /* so that the loop is compiled for each form */
    bh_sequence_redeem(sealed->sequence, count, tickets);
    if (!found)
        return;
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        found[i] = bh_weight_of(&weights, tickets[i]);
}

static void read_directly(reading whole) {
    uint32_t ids[BH_BLOCK + BH_FEISTEL_BATCH];
    for (size_t done = 0; done < whole.count; done += BH_BLOCK) {
        const reading read = part_of(whole, done, BH_BLOCK);
        draw_tickets(read, ids);
        look_up(read.sealed, read.count, ids, read.weights);
        for (size_t i = 0; read.ids && i < read.count; i++)
            read.ids[i] = ids[i];
    }
}

/* ---- Sweeping -------------------------------------------------------------------------------- */

/* What TILE elements of the host's ids hold during a sweep. Its weights follow `sorted`. */
typedef struct __attribute__((may_alias)) tile {
    uint32_t sorted[TILE];        /* tickets by bucket, which become ids */
    uint16_t slots[TILE];         /* where in `sorted` each position went */
    uint16_t starts[BUCKETS + 1]; /* of the buckets */
} tile;
_Static_assert(sizeof(tile) <= TILE * sizeof(int64_t), "a tile must fit in place of its ids");

/* What the next TILE elements after the last tile hold. A loader's thread may have no room for this
 * on its stack. */
typedef union __attribute__((may_alias)) spare {
    struct {
        uint32_t tickets[TILE + BH_FEISTEL_BATCH];
        uint8_t buckets[TILE]; /* found in vectors, which takes a sixth off sorting */
    };
    tile copy;
} spare;
_Static_assert(sizeof(spare) <= TILE * sizeof(int64_t), "the spare must fit in place of its ids");

static tile *tile_at(reading read, size_t index) {
    return (tile *)(read.ids + index * TILE);
}

static void sort_tile(reading read, unsigned shift, spare *restrict room) {
    uint32_t *tickets = room->tickets;
    uint8_t *buckets = room->buckets;
    draw_tickets(read, tickets);
    tile *own = tile_at(read, 0);
    for (size_t i = 0; i < TILE; i++)
        buckets[i] = (uint8_t)(tickets[i] >> shift);
    uint32_t next[BUCKETS + 1] = {0};
    for (size_t line = 0; line < TILE; line += 16) {
        __builtin_prefetch(own->sorted + line, 1, 2);
        __builtin_prefetch(own->slots + line, 1, 2);
        for (size_t i = line; i < line + 16; i++)
            (next + 1)[buckets[i]]++;
    }
    for (size_t bucket = 0; bucket <= BUCKETS; bucket++) {
        next[bucket] += bucket ? next[bucket - 1] : 0;
        own->starts[bucket] = (uint16_t)next[bucket];
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < TILE; i++) {
        const uint32_t slot = next[buckets[i]]++;
        own->sorted[slot] = tickets[i];
        own->slots[i] = (uint16_t)slot;
    }
}

static void prefetch_bucket(reading read, size_t index, size_t bucket) {
    const tile *own = tile_at(read, index);
    for (size_t slot = own->starts[bucket]; slot < own->starts[bucket + 1]; slot += 16) {
        __builtin_prefetch(own->sorted + slot, 1);
        if (read.weights)
            __builtin_prefetch(read.weights + index * TILE + slot, 1);
    }
}

static void look_up_bucket(reading read, size_t tiles, size_t bucket) {
    for (size_t index = 0; index < tiles; index++) {
        if (index + 2 < tiles) {
            __builtin_prefetch(tile_at(read, index + 2)->starts + bucket);
            prefetch_bucket(read, index + 1, bucket);
        }
        tile *own = tile_at(read, index);
        const size_t start = own->starts[bucket];
        look_up(read.sealed, own->starts[bucket + 1] - start, own->sorted + start,
                read.weights ? read.weights + index * TILE + start : NULL);
    }
}

static void unsort_tile(reading read, tile *restrict copy) {
    *copy = *tile_at(read, 0);
#pragma GCC unroll 4
    for (size_t i = 0; i < TILE; i++)
        read.ids[i] = copy->sorted[copy->slots[i]];
    if (!read.weights)
        return;
    memcpy(copy->sorted, read.weights, sizeof copy->sorted);
#pragma GCC unroll 4
    for (size_t i = 0; i < TILE; i++)
        memcpy(read.weights + i, copy->sorted + copy->slots[i], sizeof(float));
}

/* Roughly how much memory the look-ups range over. */
static size_t table_bytes(reading read) {
    const bh_sequence *sequence = read.sealed->sequence;
    const bh_weights *weights = &read.sealed->weights;
    const size_t samples = sequence->members->domain->length;
    const size_t weight_bytes = weights->each      ? samples * sizeof(float)
                                : weights->boosted ? samples / 8
                                                   : 0;
    return (sequence->locator.landmarks ? samples / 4 : 0) + (read.weights ? weight_bytes : 0);
}

static void sweep(reading read) {
    /* Few are a little quicker while each fits the cache. At a billion, more take 40% off. */
    const size_t buckets = table_bytes(read) / FEW_BUCKETS > CACHED_BYTES ? BUCKETS : FEW_BUCKETS;
    unsigned shift = 0;
    while ((bh_sequence_ticket_limit(read.sealed->sequence) - 1) >> shift >= buckets)
        shift++;
    const size_t tiles = read.count < TILE ? 0 : read.count / TILE - 1;
    spare *room = (spare *)tile_at(read, tiles);
    for (size_t index = 0; index < tiles; index++)
        sort_tile(part_of(read, index * TILE, TILE), shift, room);
    for (size_t bucket = 0; bucket < buckets; bucket++)
        look_up_bucket(read, tiles, bucket);
    for (size_t index = 0; index < tiles; index++)
        unsort_tile(part_of(read, index * TILE, TILE), &room->copy);
    read_directly(part_of(read, tiles * TILE, read.count));
}

/* ---- Choosing -------------------------------------------------------------------------------- */

typedef struct sharing {
    reading whole;
    size_t task_size;
    void (*read)(reading part);
} sharing;

static void read_task(void *job, size_t task, int worker) {
    (void)worker;
    const sharing *share = job;
    share->read(part_of(share->whole, task * share->task_size, share->task_size));
}

void bh_sealed_plan_read(const bh_sealed_plan *sealed, size_t first, size_t stride, size_t count,
                         int64_t *ids, float *weights) {
    const int threads = sealed->sequence->members->domain->threads;
    sharing share = {{sealed, first, stride, count, ids, weights}, DIRECT_TASK, read_directly};

    /* A sweep pays once it has more to look up than there are cache lines to look in. */
    const size_t bytes = table_bytes(share.whole);
    const size_t sweep_size = count / (size_t)threads + 1;
    if (ids && bytes > CACHED_BYTES && sweep_size > bytes / CACHE_LINE) {
        share.task_size = sweep_size;
        share.read = sweep;
    }
    bh_parallel(threads, (count + share.task_size - 1) / share.task_size, read_task, &share);
}
