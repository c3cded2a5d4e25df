/* Copying ids and weights out of a sealed plan.
 *
 * A shuffled plan looks its members up at random, at up to three cache misses each. So a long read
 * is a sweep: it sorts the positions into buckets of neighbouring members, looks up one bucket at a
 * time, and puts the results back in order. The host's buffer is its only scratch space. */
#include <string.h>

#include "base/parallel.h"
#include "base/prefetch.h"
#include "base/smaller.h"
#include "prune/sealed_plan.h"

enum {
    TILE = 16 * BH_BLOCK, /* positions that are sorted together, within the second-level cache */
    FEWEST_BUCKETS = 32,
    BUCKETS = 256,
    CACHED_BYTES = 1 << 20, /* tables this small are looked up directly */
    BUCKET_BYTES = CACHED_BYTES / 2,
    LANES_AT_ONCE = BH_DEFAULT_SHUFFLE_WINDOW, /* positions, so that windows are read whole */
    DIRECT_TASK = 6 * LANES_AT_ONCE,
    BUCKETS_A_TASK = 4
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

static const bh_mask *members_of(reading read) {
    return read.sealed->sequence->members;
}

static bool needs_weights_looked_up(reading read) {
    return read.weights && !bh_weights_are_equal(&read.sealed->weights);
}

static size_t ranks_at_once(reading read) {
    return read.sealed->sequence->lanes ? LANES_AT_ONCE : BH_BLOCK;
}

/* `ranks` has room for BH_FEISTEL_BATCH more than are read. */
static void find_ranks(reading read, uint32_t *ranks) {
    const size_t kept = members_of(read)->count;
    for (size_t done = 0; done < read.count;) {
        const size_t position = (read.first + done * read.stride) % kept;
        const size_t before_wrap = (kept - position + read.stride - 1) / read.stride;
        const size_t count =
            bh_smaller(bh_smaller(read.count - done, ranks_at_once(read)), before_wrap);
        bh_sequence_ranks(read.sealed->sequence, position, read.stride, count, ranks + done);
        done += count;
    }
}

static void read_directly(void *job, size_t task, int worker) {
    (void)worker;
    const reading part = part_of(*(const reading *)job, task * DIRECT_TASK, DIRECT_TASK);
    uint32_t ids[LANES_AT_ONCE + BH_FEISTEL_BATCH];
    for (size_t done = 0; done < part.count; done += ranks_at_once(part)) {
        const reading read = part_of(part, done, ranks_at_once(part));
        find_ranks(read, ids);
        bh_sequence_locate(read.sealed->sequence, read.count, ids);
        if (read.weights)
            bh_weights_look_up(&read.sealed->weights, ids, read.count, read.weights);
        for (size_t i = 0; read.ids && i < read.count; i++)
            read.ids[i] = ids[i];
    }
}

/* ---- Sweeping -------------------------------------------------------------------------------- */

/* What TILE elements of the host's ids hold during a sweep. Its weights follow `sorted`. */
typedef struct __attribute__((may_alias)) tile {
    uint32_t sorted[TILE];        /* ranks by bucket, which become ids */
    uint16_t slots[TILE];         /* where in `sorted` each position went */
    uint16_t starts[BUCKETS + 1]; /* of the buckets */
} tile;
_Static_assert(sizeof(tile) <= TILE * sizeof(int64_t), "a tile must fit in place of its ids");

/* A thread's scratch space, in the ids after the last tile. A loader's thread may have no room for
 * this on its stack. A bucket's list of members may run on past its end. */
typedef union __attribute__((may_alias)) spare {
    struct {
        uint32_t ranks[TILE + BH_FEISTEL_BATCH];
        uint8_t buckets[TILE]; /* found in vectors, which takes a sixth off sorting */
    };
    tile copy;
} spare;
_Static_assert(sizeof(spare) <= TILE * sizeof(int64_t), "the spare must fit in place of its ids");

typedef struct sweep {
    reading read;
    unsigned shift; /* leaves a rank's bucket */
    size_t buckets;
    bool listing;      /* each bucket's members are listed, so that none need be located */
    bool tagging;      /* a listed id is doubled, plus 1 if it is boosted, which gives its weight */
    size_t spare_size; /* in the host's ids */
    size_t tiles;
} sweep;

static bool weighs_by_bucket(const sweep *self) {
    return !self->tagging && needs_weights_looked_up(self->read);
}

static tile *tile_at(const sweep *self, size_t index) {
    return (tile *)(self->read.ids + index * TILE);
}

static void *spare_of(const sweep *self, int worker) {
    return self->read.ids + self->tiles * TILE + (size_t)worker * self->spare_size;
}

static void sort_tile(void *job, size_t index, int worker) {
    const sweep *self = job;
    const unsigned shift = self->shift;
    spare *restrict room = spare_of(self, worker);
    tile *restrict own = tile_at(self, index);
    find_ranks(part_of(self->read, index * TILE, TILE), room->ranks);
    for (size_t i = 0; i < TILE; i++)
        room->buckets[i] = (uint8_t)(room->ranks[i] >> shift);
    uint32_t next[BUCKETS + 1] = {0};
    for (size_t line = 0; line < TILE; line += 16) {
        __builtin_prefetch(own->sorted + line, 1, 2);
        __builtin_prefetch(own->slots + line, 1, 2);
        for (size_t i = line; i < line + 16; i++)
            (next + 1)[room->buckets[i]]++;
    }
    for (size_t bucket = 0; bucket <= BUCKETS; bucket++) {
        next[bucket] += bucket ? next[bucket - 1] : 0;
        own->starts[bucket] = (uint16_t)next[bucket];
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < TILE; i++) {
        const uint32_t rank = room->ranks[i];
        const uint32_t slot = next[room->buckets[i]]++;
        own->sorted[slot] = rank;
        own->slots[i] = (uint16_t)slot;
    }
}

BH_PREFETCHING void prefetch_bucket(const sweep *self, size_t index, size_t bucket) {
    const tile *own = tile_at(self, index);
    const bool weighing = weighs_by_bucket(self);
    for (size_t slot = own->starts[bucket]; slot < own->starts[bucket + 1] + 15U; slot += 16) {
        __builtin_prefetch(own->sorted + slot, 1);
        if (weighing)
            __builtin_prefetch(self->read.weights + index * TILE + slot, 1);
    }
}

typedef uint32_t __attribute__((may_alias)) listed_id;

/* Lists the set bits of a block of words, counting from `first`. Returns the list's new end. */
static listed_id *list_bits(const bh_kernels *kernels, const uint64_t *words, size_t first,
                            listed_id *list) {
    uint16_t offsets[BH_BLOCK];
    const size_t count = kernels->list_bits(words, offsets);
    for (size_t i = 0; i < count; i++)
        list[i] = (uint32_t)first + offsets[i];
    return list + count;
}

/* Moves bit i to bit 2i. */
static uint64_t space_out(uint64_t bits) {
    bits = (bits | bits << 16) & UINT64_C(0x0000ffff0000ffff);
    bits = (bits | bits << 8) & UINT64_C(0x00ff00ff00ff00ff);
    bits = (bits | bits << 4) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    bits = (bits | bits << 2) & UINT64_C(0x3333333333333333);
    return (bits | bits << 1) & UINT64_C(0x5555555555555555);
}

/* Gives each sample two bits, of which a member sets the first, or if it is boosted the second. */
static listed_id *list_tagged(const bh_mask *members, const bh_mask *boosted, size_t block,
                              listed_id *list) {
    uint32_t all[2 * BH_BLOCK_WORDS];
    uint32_t raised[2 * BH_BLOCK_WORDS];
    memcpy(all, bh_mask_block(members, block), sizeof all);
    memcpy(raised, bh_mask_block(boosted, block), sizeof raised);
    uint64_t tagged[2 * BH_BLOCK_WORDS];
    for (size_t i = 0; i < 2 * (size_t)BH_BLOCK_WORDS; i++)
        tagged[i] = space_out(all[i]) + space_out(all[i] & raised[i]);
    const bh_kernels *kernels = members->domain->kernels;
    list = list_bits(kernels, tagged, 2 * block * BH_BLOCK, list);
    return list_bits(kernels, tagged + BH_BLOCK_WORDS, (2 * block + 1) * BH_BLOCK, list);
}

/* Lists the members of a bucket, and brings their weights into the cache. Returns the rank of the
 * first that it has listed, which may be up to a block early. */
static size_t list_bucket(const sweep *self, size_t bucket, listed_id *list) {
    const bh_mask *members = members_of(self->read);
    const bh_weights *weights = &self->read.sealed->weights;
    const size_t end = bh_smaller((bucket + 1) << self->shift, members->count);
    uint32_t first_id = (uint32_t)(bucket << self->shift);
    bh_sequence_locate(self->read.sealed->sequence, 1, &first_id);
    for (size_t block = first_id / BH_BLOCK; members->before[block] < end; block++) {
        const listed_id *own = list;
        list = self->tagging ? list_tagged(members, weights->boosted, block, list)
                             : list_bits(members->domain->kernels, bh_mask_block(members, block),
                                         block * BH_BLOCK, list);
        for (; weights->each && weighs_by_bucket(self) && own < list; own += 8)
            __builtin_prefetch((const float *)weights->each->values + *own, 0, 2);
    }
    return members->before[first_id / BH_BLOCK];
}

static void look_up_bucket(const sweep *self, size_t bucket, listed_id *list) {
    const bh_sealed_plan *sealed = self->read.sealed;
    const size_t first_listed = self->listing ? list_bucket(self, bucket, list) : 0;
    for (size_t index = 0; index < self->tiles; index++) {
        if (index + 4 < self->tiles) {
            __builtin_prefetch(tile_at(self, index + 4)->starts + bucket);
            prefetch_bucket(self, index + 2, bucket);
        }
        tile *own = tile_at(self, index);
        const size_t start = own->starts[bucket];
        const size_t count = own->starts[bucket + 1] - start;
        uint32_t *ranks = own->sorted + start;
        if (self->listing) {
#pragma GCC unroll 8
            for (size_t i = 0; i < count; i++)
                ranks[i] = list[ranks[i] - first_listed];
        } else {
            bh_sequence_locate(sealed->sequence, count, ranks);
        }
        if (weighs_by_bucket(self))
            bh_weights_look_up(&sealed->weights, ranks, count,
                               self->read.weights + index * TILE + start);
    }
}

static void look_up_buckets(void *job, size_t task, int worker) {
    const sweep *self = job;
    const size_t end = bh_smaller((task + 1) * BUCKETS_A_TASK, self->buckets);
    for (size_t bucket = task * BUCKETS_A_TASK; bucket < end; bucket++)
        look_up_bucket(self, bucket, spare_of(self, worker));
}

static void unsort_tagged(reading read, const tile *restrict copy) {
    const float levels[] = {read.sealed->weights.levels[0], read.sealed->weights.levels[1]};
    for (size_t line = 0; line < TILE; line += 16) {
        __builtin_prefetch(read.ids + TILE + line, 1, 2);
        __builtin_prefetch(read.ids + TILE + line + 8, 1, 2);
        __builtin_prefetch(read.weights + TILE + line, 1, 2);
        for (size_t i = line; i < line + 16; i++) {
            const uint32_t tagged = copy->sorted[copy->slots[i]];
            read.ids[i] = tagged / 2;
            read.weights[i] = levels[tagged % 2];
        }
    }
}

static void unsort_tile(void *job, size_t index, int worker) {
    const sweep *self = job;
    const reading read = part_of(self->read, index * TILE, TILE);
    tile *restrict copy = spare_of(self, worker);
    *copy = *tile_at(self, index);
    if (self->tagging) {
        unsort_tagged(read, copy);
        return;
    }
    for (size_t line = 0; line < TILE; line += 8) {
        __builtin_prefetch(read.ids + TILE + line, 1, 2);
        for (size_t i = line; i < line + 8; i++)
            read.ids[i] = copy->sorted[copy->slots[i]];
    }
    if (needs_weights_looked_up(read)) {
        memcpy(copy->sorted, read.weights, sizeof copy->sorted);
        for (size_t line = 0; line < TILE; line += 16) {
            __builtin_prefetch(read.weights + TILE + line, 1, 2);
            for (size_t i = line; i < line + 16; i++)
                memcpy(read.weights + i, copy->sorted + copy->slots[i], sizeof(float));
        }
    } else if (read.weights) {
        bh_weights_look_up(&read.sealed->weights, copy->sorted, TILE, read.weights);
    }
}

/* ---- Choosing -------------------------------------------------------------------------------- */

static size_t weight_bytes(reading read) {
    const size_t samples = members_of(read)->domain->length;
    if (!needs_weights_looked_up(read))
        return 0;
    return read.sealed->weights.each ? samples * sizeof(float) : samples / 8;
}

/* The least shift that leaves each bucket BUCKET_BYTES of tables, or as near as there are buckets.
 */
static unsigned bucket_shift(size_t ranks, size_t table_bytes) {
    size_t buckets = FEWEST_BUCKETS;
    while (buckets < BUCKETS && table_bytes / buckets > BUCKET_BYTES)
        buckets *= 2;
    unsigned shift = 0;
    while ((ranks - 1) >> shift >= buckets)
        shift++;
    return shift;
}

/* It has no tiles if a sweep would not pay. */
static sweep design_sweep(reading read, int threads) {
    const bh_sequence *sequence = read.sealed->sequence;
    const bool located = sequence->locator.landmarks != NULL;
    const size_t ranks = bh_sequence_rank_limit(sequence);
    const size_t bytes = (located ? members_of(read)->domain->length / 4 : 0) + weight_bytes(read);
    sweep design = {.read = read, .spare_size = TILE};
    /* Listing a member takes about a sixth of the time of locating one. */
    const size_t list_bytes = ranks * sizeof(uint32_t);
    design.listing = located && read.count > ranks / 4 && list_bytes / BUCKETS <= CACHED_BYTES;
    design.tagging = design.listing && needs_weights_looked_up(read) &&
                     !read.sealed->weights.each && members_of(read)->domain->length <= INT32_MAX;
    const size_t swept_bytes = design.listing ? list_bytes + weight_bytes(read) : bytes;
    /* A sweep pays once it has more to look up than there are cache lines to look in. */
    if (!read.ids || (bytes <= CACHED_BYTES && swept_bytes <= CACHED_BYTES) ||
        read.count <= bytes / BH_CACHE_LINE)
        return design;

    design.shift = bucket_shift(ranks, swept_bytes);
    design.buckets = ((ranks - 1) >> design.shift) + 1;
    const size_t list_size = (((size_t)1 << design.shift) + 2 * (size_t)BH_BLOCK) / 2;
    if (design.listing && list_size > TILE)
        design.spare_size = list_size;
    const size_t spares = (size_t)threads * design.spare_size;
    design.tiles = read.count > spares ? (read.count - spares) / TILE : 0;
    return design;
}

void bh_sealed_plan_read(const bh_sealed_plan *sealed, size_t first, size_t stride, size_t count,
                         int64_t *ids, float *weights) {
    const reading whole = {sealed, first, stride, count, ids, weights};
    const int threads = members_of(whole)->domain->threads;
    sweep design = design_sweep(whole, threads);
    if (design.tiles > 0) {
        bh_parallel(threads, design.tiles, sort_tile, &design);
        bh_parallel(threads, (design.buckets - 1) / BUCKETS_A_TASK + 1, look_up_buckets, &design);
        bh_parallel(threads, design.tiles, unsort_tile, &design);
    }
    reading rest = part_of(whole, design.tiles * TILE, count);
    bh_parallel(threads, (rest.count + DIRECT_TASK - 1) / DIRECT_TASK, read_directly, &rest);
}
