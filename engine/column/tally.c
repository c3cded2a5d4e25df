#include "column/tally.h"

#include <stdatomic.h>
#include <string.h>

#include "column/kernels.h"
#include "column/stored.h"

static uint64_t *plane_at(const bh_tally *tally, size_t block, size_t plane) {
    return tally->words + (block * tally->planes + plane) * BH_BLOCK_WORDS;
}

/* Moves each bit of a byte to the bottom of a byte of its own. */
static uint64_t spread_bits(uint8_t bits) {
    const uint64_t each = UINT64_C(0x0101010101010101);
    return (((bits * each) & UINT64_C(0x8040201008040201)) + each * 0x7f) >> 7 & each;
}

/* Seven planes at a time fit the byte storage, which keeps 255 for missing. */
enum {
    DIGIT_PLANES = 7
};

static void read_digit(const bh_tally *tally, size_t block, size_t first_plane, double *values) {
    uint64_t digits[BH_BLOCK / 8] = {0};
    for (size_t bit = 0; bit < DIGIT_PLANES && first_plane + bit < tally->planes; bit++) {
        const uint8_t *bytes = (const uint8_t *)plane_at(tally, block, first_plane + bit);
        for (size_t i = 0; i < BH_BLOCK / 8; i++)
            digits[i] |= spread_bits(bytes[i]) << bit;
    }
    tally->column.domain->kernels->widen[BH_STORAGE_U8](digits, values);
}

static void read_tally(const bh_column *column, size_t block, double *values) {
    const bh_tally *tally = (const bh_tally *)column;
    read_digit(tally, block, 0, values);
    for (size_t plane = DIGIT_PLANES; plane < tally->planes; plane += DIGIT_PLANES) {
        BH_BLOCK_BUFFER(digit);
        read_digit(tally, block, plane, digit);
        for (size_t i = 0; i < BH_BLOCK; i++)
            values[i] += digit[i] * (double)(UINT64_C(1) << plane);
    }
}

/* Sets the bits of the counters that are at least the whole `bound`, digit by digit from the
 * lowest. */
static void reaching(const bh_tally *tally, size_t block, double bound, uint64_t *restrict words) {
    const bool reachable = bound < (double)(UINT64_C(1) << tally->planes);
    const uint64_t least = reachable && bound > 0 ? (uint64_t)bound : 0;
    memset(words, reachable ? 0xff : 0, BH_BLOCK_WORDS * sizeof *words);
    for (size_t plane = 0; reachable && plane < tally->planes; plane++) {
        const uint64_t *digits = plane_at(tally, block, plane);
        for (size_t i = 0; i < BH_BLOCK_WORDS; i++)
            words[i] = least >> plane & 1 ? words[i] & digits[i] : words[i] | digits[i];
    }
}

static void tally_between(const bh_column *column, size_t block, double low, double high,
                          uint64_t *words) {
    uint64_t above[BH_BLOCK_WORDS];
    reaching((const bh_tally *)column, block, low <= high ? ceil(low) : (double)INFINITY, words);
    reaching((const bh_tally *)column, block, floor(high) + 1, above);
    for (size_t i = 0; i < BH_BLOCK_WORDS; i++)
        words[i] &= ~above[i];
}

static void drop_tally(bh_column *column) {
    bh_free(((bh_tally *)column)->words);
}

bh_tally *bh_tally_blank(const bh_domain *domain, size_t planes) {
    static const bh_column_kind kind = {read_tally, drop_tally, tally_between};
    bh_tally *tally = bh_column_new(domain, &kind, sizeof *tally);
    if (!tally)
        return NULL;
    tally->planes = planes;
    tally->full = true;
    tally->words = bh_alloc(domain->heap, planes * bh_mask_word_count(domain) * sizeof(uint64_t));
    if (tally->words)
        return tally;
    bh_column_release(&tally->column);
    return NULL;
}

bh_tally *bh_tally_new(const bh_domain *domain) {
    return bh_tally_blank(domain, 0);
}

typedef struct counting {
    const bh_tally *before;
    bh_tally *after;
    const bh_mask *add;
    const bh_mask *reset;
    atomic_bool full;
} counting;

static void add_plane(const uint64_t *old, const uint64_t *reset, uint64_t *restrict carry,
                      uint64_t *restrict all_ones, uint64_t *restrict sum) {
#pragma GCC unroll 1 /* or GCC unrolls it and does not vectorise it */
    for (size_t i = 0; i < BH_BLOCK_WORDS; i++) {
        sum[i] = (old[i] ^ carry[i]) & ~reset[i];
        carry[i] &= old[i];
        all_ones[i] &= sum[i];
    }
}

static void count_slice(void *job, bh_slice slice) {
    static const uint64_t zeros[BH_BLOCK_WORDS];
    counting *count = job;
    uint64_t full = 0;
    for (size_t block = slice.first_block; block < slice.end_block; block++) {
        const uint64_t *reset = count->reset ? bh_mask_block(count->reset, block) : zeros;
        uint64_t carry[BH_BLOCK_WORDS];
        uint64_t all_ones[BH_BLOCK_WORDS];
        memcpy(carry, bh_mask_block(count->add, block), sizeof carry);
        memset(all_ones, 0xff, sizeof all_ones);
        for (size_t plane = 0; plane < count->after->planes; plane++) {
            const bool held = plane < count->before->planes;
            const uint64_t *old = held ? plane_at(count->before, block, plane) : zeros;
            add_plane(old, reset, carry, all_ones, plane_at(count->after, block, plane));
        }
        for (size_t i = 0; i < BH_BLOCK_WORDS; i++)
            full |= all_ones[i];
    }
    if (full)
        count->full = true;
}

bh_tally *bh_tally_next(const bh_tally *tally, const bh_mask *add, const bh_mask *reset) {
    const bh_domain *domain = tally->column.domain;
    counting count = {tally, bh_tally_blank(domain, tally->planes + tally->full), add, reset,
                      false};
    if (!count.after)
        return NULL;
    bh_for_slices(domain, count_slice, &count);
    count.after->full = count.full;
    return count.after;
}
