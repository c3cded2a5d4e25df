/* A double's ordinal is its place among all doubles: an integer that sorts as the value does, so
 * that values can be counted and sorted by their digits. Its top 12 bits name the binade (the sign
 * and exponent), within which values and ordinals rise in proportion. */
#ifndef BH_COLUMN_ORDINAL_H
#define BH_COLUMN_ORDINAL_H

#include <string.h>

#include "column/column.h"

#define BH_SIGN_BIT (UINT64_C(1) << 63)

/* -0 has the ordinal of +0. A NaN's lies beyond an infinity's, at either end, and differs from it
 * within the top 13 bits. */
static inline uint64_t bh_ordinal(double value) {
    value += 0.0; /* turns -0 into +0, and makes any NaN a quiet one */
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits ^ (-(bits >> 63) | BH_SIGN_BIT);
}

static inline double bh_ordinal_value(uint64_t ordinal) {
    const uint64_t bits = ordinal & BH_SIGN_BIT ? ordinal ^ BH_SIGN_BIT : ~ordinal;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline void bh_read_ordinals(const bh_column *column, size_t block,
                                    uint64_t ordinals[BH_BLOCK]) {
    BH_BLOCK_BUFFER(values);
    bh_column_read(column, block, values);
#pragma GCC unroll 8
    for (size_t i = 0; i < BH_BLOCK; i++)
        ordinals[i] = bh_ordinal(values[i]);
}

/* The least shift that makes `span` fit in `bits` bits. */
static inline int bh_digit_shift(uint64_t span, int bits) {
    const int width = 64 - __builtin_clzll(span | 1);
    return width > bits ? width - bits : 0;
}

/* For passes in which each thread fills a table of its own: the domain with only as many threads
 * as have enough samples each to repay clearing and merging one. */
static inline bh_domain bh_tallying_domain(const bh_domain *domain) {
    enum {
        SAMPLES_PER_TABLE = 1 << 18
    };
    const size_t tables = 1 + domain->length / SAMPLES_PER_TABLE;
    bh_domain fewer = *domain;
    if ((size_t)fewer.threads > tables)
        fewer.threads = (int)tables;
    return fewer;
}

#endif
