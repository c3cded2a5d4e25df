/* Times three ways to give a shard its part of a shuffled plan, from a mask of 70% of the samples.
 * The engine uses the first; this is the evidence for that choice.
 *
 * Usage: bench_order SAMPLES... */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "column/sequence.h"

enum {
    REPEATS = 5,
    BUCKET_SAMPLES = 1 << 16 /* 256 KiB of ids */
};

typedef struct job {
    bh_mask *members;
    size_t shards;
    bh_key key;
    uint32_t *list; /* room for all members; allocating it is not timed */
} job;

static void *require(void *memory) {
    if (!memory) {
        fputs("bench_order: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

/* Each way returns the sum of shard 0's ids, so that none of the work can be left out. */
static uint64_t keyed_permutation(job work) {
    bh_sequence *sequence = require(bh_sequence_shuffled(work.members, work.key));
    const size_t own = work.members->count / work.shards;
    uint32_t ids[BH_BLOCK];
    uint64_t sum = 0;
    for (size_t first = 0; first < own; first += BH_BLOCK) {
        const size_t count = own - first < BH_BLOCK ? own - first : BH_BLOCK;
        bh_sequence_read(sequence, first * work.shards, work.shards, count, ids);
        for (size_t i = 0; i < count; i++)
            sum += ids[i];
    }
    bh_sequence_release(sequence);
    return sum;
}

static void shuffle_range(job work, size_t first, size_t end) {
    for (size_t i = first; i < end; i++) {
        const size_t other = first + bh_random_below(~work.key, i, i - first + 1);
        const uint32_t id = work.list[i];
        work.list[i] = work.list[other];
        work.list[other] = id;
    }
}

/* Deals the members into random buckets that follow each other in the list, and shuffles each. */
static uint64_t deal_and_shuffle(job work, size_t buckets) {
    const bh_mask *members = work.members;
    size_t *next = require(calloc(buckets + 1, sizeof *next));
    for (size_t rank = 0; buckets > 1 && rank < members->count; rank++)
        next[bh_random_below(work.key, rank, buckets) + 1]++;
    for (size_t bucket = 1; bucket < buckets; bucket++)
        next[bucket] += next[bucket - 1];

    uint16_t offsets[BH_BLOCK];
    for (size_t block = 0; block < members->domain->blocks; block++) {
        const size_t count = bh_mask_offsets(members, block, offsets);
        for (size_t i = 0; i < count; i++) {
            const size_t rank = members->before[block] + i;
            const size_t place =
                buckets > 1 ? next[bh_random_below(work.key, rank, buckets)]++ : rank;
            work.list[place] = (uint32_t)(block * BH_BLOCK + offsets[i]);
        }
    }
    for (size_t bucket = 0; bucket < buckets; bucket++)
        shuffle_range(work, bucket ? next[bucket - 1] : 0,
                      buckets > 1 ? next[bucket] : members->count);
    free(next);

    uint64_t sum = 0;
    for (size_t i = 0; i < members->count / work.shards; i++)
        sum += work.list[i * work.shards];
    return sum;
}

static uint64_t cache_sized_buckets(job work) {
    return deal_and_shuffle(work, work.members->count / BUCKET_SAMPLES + 1);
}

static uint64_t fisher_yates(job work) {
    return deal_and_shuffle(work, 1);
}

static double best_milliseconds(uint64_t (*way)(job), job work, uint64_t *sum) {
    double best = INFINITY;
    for (work.key = 0; work.key < REPEATS; work.key++) {
        const double start = bh_clock();
        *sum = way(work);
        best = fmin(best, bh_clock() - start);
    }
    return best * 1e3;
}

static bool compare(size_t samples, size_t shards) {
    bh_heap heap = {0};
    const bh_domain domain = bh_domain_make(&heap, samples, 1, false);
    bh_mask *all = require(bh_mask_all(&domain));
    job work = {.members = require(bh_mask_sample(all, samples / 10 * 7, 1)), .shards = shards};
    work.list = require(bh_alloc(&heap, work.members->count * sizeof *work.list));

    uint64_t sums[3];
    printf("%11zu %7zu", samples, shards);
    printf(" %15.1f ms", best_milliseconds(keyed_permutation, work, &sums[0]));
    printf(" %7.1f ms", best_milliseconds(cache_sized_buckets, work, &sums[1]));
    printf(" %10.1f ms\n", best_milliseconds(fisher_yates, work, &sums[2]));

    bh_free(work.list);
    bh_mask_release(work.members);
    bh_mask_release(all);
    return shards > 1 || (sums[0] == sums[1] && sums[1] == sums[2]);
}

int main(int argc, char **argv) {
    printf("%11s %7s %18s %10s %13s\n", "samples", "shards", "keyed permutation", "buckets",
           "Fisher-Yates");
    for (int i = 1; i < argc; i++) {
        const long long samples = strtoll(argv[i], NULL, 10);
        if (samples < 1000 || samples > UINT32_MAX) {
            fprintf(stderr, "bench_order: '%s' is not from 1000 to 2^32 - 1 samples\n", argv[i]);
            return 2;
        }
        if (!compare((size_t)samples, 1) || !compare((size_t)samples, 64)) {
            fputs("bench_order: the three ways gave different ids\n", stderr);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
