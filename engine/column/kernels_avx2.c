/* The kernels with AVX2 and BMI2. kernels_scalar.c says what each one computes. */
#include <immintrin.h>
#include <string.h>

#include "base/smaller.h"
#include "column/elementary.h"
#include "column/kernels.h"
#include "column/permutation.h"

/* Runs a statement for each four doubles of a block, which start at i. */
#define EACH(statement)                                                \
    _Pragma("GCC unroll 4") for (size_t i = 0; i < BH_BLOCK; i += 4) { \
        statement;                                                     \
    }

#define load _mm256_loadu_pd
#define store _mm256_storeu_pd
#define splat _mm256_set1_pd

static inline __m256d is_nan(__m256d x) {
    return _mm256_cmp_pd(x, x, _CMP_UNORD_Q);
}

static inline __m256i load_ints(const void *from) {
    return _mm256_loadu_si256(from);
}

/* The processor's own prefetching stops at the end of a page, which is also that of a block. This
 * takes a third off a pass over 4-byte values. */
static inline void prefetch_ahead(const void *values) {
    __builtin_prefetch((const float *)values + BH_BLOCK);
}

/* ---- Storage --------------------------------------------------------------------------------- */

/* Adding 2^52 to a whole number below 2^52 leaves that number in the low bits, and the reverse. */
#define WHOLE_BIAS 0x1p52

static inline __m256d from_whole(__m256i whole, uint32_t missing) {
    const __m256d biased = _mm256_or_pd(_mm256_castsi256_pd(whole), splat(WHOLE_BIAS));
    const __m256i absent = _mm256_cmpeq_epi64(whole, _mm256_set1_epi64x(missing));
    return _mm256_blendv_pd(_mm256_sub_pd(biased, splat(WHOLE_BIAS)), splat(NAN),
                            _mm256_castsi256_pd(absent));
}

static void widen_u8(const void *stored, double *values) {
    const uint8_t *from = stored;
    EACH(store(values + i, from_whole(_mm256_cvtepu8_epi64(_mm_loadu_si32(from + i)), UINT8_MAX)))
}

static void widen_u32(const void *stored, double *values) {
    const __m128i *from = stored;
    EACH(prefetch_ahead(from + i / 4);
         store(values + i,
               from_whole(_mm256_cvtepu32_epi64(_mm_loadu_si128(from + i / 4)), UINT32_MAX)))
}

static void widen_f32(const void *stored, double *values) {
    const float *from = stored;
    EACH(prefetch_ahead(from + i); store(values + i, _mm256_cvtps_pd(_mm_loadu_ps(from + i))))
}

static void widen_f64(const void *stored, double *values) {
    memcpy(values, stored, BH_BLOCK * sizeof(double));
}

/* Marks the lanes of `inexact` where x is neither NaN nor a whole number below `missing`. */
static inline __m128i to_whole(__m256d x, uint32_t missing, __m256d *inexact) {
    const __m256d in_range = _mm256_min_pd(_mm256_max_pd(x, splat(0)), splat(missing - 1));
    const __m256d biased = _mm256_add_pd(in_range, splat(WHOLE_BIAS));
    const __m256d rounded = _mm256_sub_pd(biased, splat(WHOLE_BIAS));
    *inexact = _mm256_or_pd(*inexact, _mm256_cmp_pd(rounded, x, _CMP_NEQ_OQ));
    const __m256i wide = _mm256_castpd_si256(_mm256_or_pd(biased, is_nan(x)));
    const __m256i low_halves = _mm256_setr_epi32(0, 2, 4, 6, 0, 0, 0, 0);
    return _mm256_castsi256_si128(_mm256_permutevar8x32_epi32(wide, low_halves));
}

static bool narrow_u8(const double *values, void *stored) {
    uint8_t *to = stored;
    const __m128i low_bytes = _mm_cvtsi32_si128(0x0c080400);
    __m256d inexact = splat(0);
    EACH(_mm_storeu_si32(
        to + i, _mm_shuffle_epi8(to_whole(load(values + i), UINT8_MAX, &inexact), low_bytes)))
    return _mm256_movemask_pd(inexact) == 0;
}

static bool narrow_u32(const double *values, void *stored) {
    __m128i *to = stored;
    __m256d inexact = splat(0);
    EACH(_mm_storeu_si128(to + i / 4, to_whole(load(values + i), UINT32_MAX, &inexact)))
    return _mm256_movemask_pd(inexact) == 0;
}

static inline __m256d plain_nan(__m256d x) {
    return _mm256_blendv_pd(x, splat(NAN), is_nan(x));
}

static bool narrow_f32(const double *values, void *stored) {
    float *to = stored;
    __m256d inexact = splat(0);
    for (size_t i = 0; i < BH_BLOCK; i += 4) {
        const __m256d x = plain_nan(load(values + i));
        const __m128 narrow = _mm256_cvtpd_ps(x);
        _mm_storeu_ps(to + i, narrow);
        inexact = _mm256_or_pd(inexact, _mm256_cmp_pd(_mm256_cvtps_pd(narrow), x, _CMP_NEQ_OQ));
    }
    return _mm256_movemask_pd(inexact) == 0;
}

static bool narrow_f64(const double *values, void *stored) {
    double *to = stored;
    EACH(store(to + i, plain_nan(load(values + i))))
    return true;
}

/* ---- Arithmetic ------------------------------------------------------------------------------ */

static void broadcast(double value, double *values) {
    EACH(store(values + i, splat(value)))
}

static void unary(bh_unary operation, double *values) {
#define APPLY(expression)                                                   \
    EACH(const __m256d x = load(values + i); store(values + i, expression)) \
    break

    switch (operation) {
    case BH_NEGATE:
        APPLY(_mm256_xor_pd(splat(-0.0), x));
    case BH_ABS:
        APPLY(_mm256_andnot_pd(splat(-0.0), x));
    case BH_FLOOR:
        APPLY(_mm256_floor_pd(x));
    case BH_SQRT:
        APPLY(_mm256_sqrt_pd(x));
    case BH_EXP:
        bh_exp_avx2(values);
        break;
    case BH_LOG:
        bh_log_avx2(values);
        break;
    }
#undef APPLY
}

static void binary(bh_binary operation, double *left, const double *right) {
#define APPLY(expression)                                                     \
    EACH(const __m256d x = load(left + i); const __m256d y = load(right + i); \
         store(left + i, expression))                                         \
    break

    switch (operation) {
    case BH_ADD:
        APPLY(_mm256_add_pd(x, y));
    case BH_SUBTRACT:
        APPLY(_mm256_sub_pd(x, y));
    case BH_MULTIPLY:
        APPLY(_mm256_mul_pd(x, y));
    case BH_DIVIDE:
        APPLY(_mm256_div_pd(x, y));
    case BH_MODULO:
        APPLY(_mm256_sub_pd(x, _mm256_mul_pd(_mm256_floor_pd(_mm256_div_pd(x, y)), y)));
    case BH_AT_LEAST:
        APPLY(_mm256_blendv_pd(_mm256_max_pd(y, x), y, is_nan(y)));
    case BH_AT_MOST:
        APPLY(_mm256_blendv_pd(_mm256_min_pd(y, x), y, is_nan(y)));
    case BH_FILL:
        APPLY(_mm256_blendv_pd(x, y, is_nan(x)));
    default:
        bh_scalar_kernels.binary(operation, left, right);
    }
#undef APPLY
}

static void blend(const uint64_t *words, double *values, const double *outside) {
    for (size_t word = 0; word < BH_BLOCK_WORDS; word++) {
        const __m256i bits = _mm256_set1_epi64x((long long)words[word]);
        __m256i to_sign = _mm256_setr_epi64x(63, 62, 61, 60);
        for (size_t i = word * 64; i < word * 64 + 64; i += 4) {
            const __m256d inside = _mm256_castsi256_pd(_mm256_sllv_epi64(bits, to_sign));
            store(values + i, _mm256_blendv_pd(load(outside + i), load(values + i), inside));
            to_sign = _mm256_sub_epi64(to_sign, _mm256_set1_epi64x(4));
        }
    }
}

static void compare(bh_comparison comparison, const double *left, const double *right,
                    uint64_t *words) {
    uint8_t *bytes = (uint8_t *)words;
#define FOUR(i, predicate) \
    _mm256_movemask_pd(_mm256_cmp_pd(load(left + (i)), load(right + (i)), predicate))
#define APPLY(predicate)                                                            \
    for (size_t i = 0; i < BH_BLOCK; i += 8)                                        \
        bytes[i / 8] = (uint8_t)(FOUR(i, predicate) | FOUR(i + 4, predicate) << 4); \
    break

    switch (comparison) {
    case BH_LT:
        APPLY(_CMP_LT_OQ);
    case BH_LE:
        APPLY(_CMP_LE_OQ);
    case BH_GT:
        APPLY(_CMP_GT_OQ);
    case BH_GE:
        APPLY(_CMP_GE_OQ);
    case BH_EQ:
        APPLY(_CMP_EQ_OQ);
    case BH_NE:
        APPLY(_CMP_NEQ_OQ);
    }
#undef APPLY
#undef FOUR
}

static void classify(const double *bounds, size_t count, double *values) {
    enum {
        VECTORS = 4,
        SEARCH_FROM = 128 /* bounds; trying 63 in turn takes half as long as a binary search */
    };
    if (count >= SEARCH_FROM) {
        bh_scalar_kernels.classify(bounds, count, values);
        return;
    }
    for (double *at = values; at < values + BH_BLOCK; at += 4 * (size_t)VECTORS) {
        __m256i reached[VECTORS] = {0};
        for (size_t bound = 0; bound < count; bound++)
            for (size_t v = 0; v < VECTORS; v++) {
                const __m256d x = load(at + 4 * v);
                reached[v] -= (__m256i)_mm256_cmp_pd(x, splat(bounds[bound]), _CMP_GE_OQ);
            }
        for (size_t v = 0; v < VECTORS; v++) {
            const __m256d not_finite = is_nan(_mm256_mul_pd(load(at + 4 * v), splat(0)));
            const __m256d biased = _mm256_or_pd((__m256d)reached[v], splat(WHOLE_BIAS));
            const __m256d whole = _mm256_sub_pd(biased, splat(WHOLE_BIAS));
            store(at + 4 * v, _mm256_blendv_pd(whole, splat(NAN), not_finite));
        }
    }
}

static inline __attribute__((always_inline)) bh_totals total_of(const void *values, bool narrow) {
    enum {
        VECTORS = BH_SUM_LANES / 4
    };
    __m256d sums[VECTORS] = {0};
    __m256d lows[2] = {splat(INFINITY), splat(INFINITY)};
    __m256d highs[2] = {splat(-INFINITY), splat(-INFINITY)};
    __m256i minus_missing = _mm256_setzero_si256();
    for (size_t i = 0; i < BH_BLOCK; i += BH_SUM_LANES)
        for (size_t v = 0; v < VECTORS; v++) {
            const size_t at = i + 4 * v;
            const __m256d x = narrow ? _mm256_cvtps_pd(_mm_loadu_ps((const float *)values + at))
                                     : load((const double *)values + at);
            if (narrow && v == 0)
                prefetch_ahead((const float *)values + at);
            const __m256d missing = is_nan(x);
            minus_missing = _mm256_add_epi64(minus_missing, _mm256_castpd_si256(missing));
            sums[v] = _mm256_add_pd(sums[v], _mm256_andnot_pd(missing, x));
            lows[v % 2] = _mm256_min_pd(x, lows[v % 2]); /* the second operand if x is NaN */
            highs[v % 2] = _mm256_max_pd(x, highs[v % 2]);
        }

    const __m256d low = _mm256_min_pd(lows[0], lows[1]);
    const __m256d high = _mm256_max_pd(highs[0], highs[1]);
    bh_totals totals = {.count = BH_BLOCK, .min = INFINITY, .max = -INFINITY};
    for (size_t lane = 0; lane < 4; lane++) {
        totals.count -= (size_t)-minus_missing[lane];
        totals.min = low[lane] < totals.min ? low[lane] : totals.min;
        totals.max = high[lane] > totals.max ? high[lane] : totals.max;
    }
    for (size_t lane = 0; lane < BH_SUM_LANES; lane++)
        totals.sum += sums[lane / 4][lane % 4];
    return totals;
}

static bh_totals total(const double *values) {
    return total_of(values, false);
}

static bh_totals total_f32(const float *values) {
    return total_of(values, true);
}

static inline int four_between(const double *values, double low, double high) {
    const __m256d x = load(values);
    return _mm256_movemask_pd(_mm256_and_pd(_mm256_cmp_pd(x, splat(low), _CMP_GE_OQ),
                                            _mm256_cmp_pd(x, splat(high), _CMP_LE_OQ)));
}

static void between(const double *values, double low, double high, uint64_t *words) {
    uint8_t *bytes = (uint8_t *)words;
    for (size_t i = 0; i < BH_BLOCK; i += 8)
        bytes[i / 8] = (uint8_t)(four_between(values + i, low, high) |
                                 four_between(values + i + 4, low, high) << 4);
}

static void between_f32(const float *values, float low, float high, uint64_t *words) {
    uint8_t *bytes = (uint8_t *)words;
#pragma GCC unroll 4
    for (size_t i = 0; i < BH_BLOCK; i += 8) {
        prefetch_ahead(values + i);
        const __m256 x = _mm256_loadu_ps(values + i);
        bytes[i / 8] = (uint8_t)_mm256_movemask_ps(
            _mm256_and_ps(_mm256_cmp_ps(x, _mm256_set1_ps(low), _CMP_GE_OQ),
                          _mm256_cmp_ps(x, _mm256_set1_ps(high), _CMP_LE_OQ)));
    }
}

/* A cell is one vector, which takes one sum and one maximum: half the time of field by field. */
static void count_f32(const float *values, bh_float_cell *cells) {
    const __m128i low_bits = _mm_setr_epi32(BH_CELL_MASK, 0, 0, 0);
    const __m128i one_more = _mm_setr_epi32(0, 0, 1, 0);
    uint32_t places[BH_BLOCK];
    uint32_t extremes[BH_BLOCK]; /* max and headroom */
    for (size_t i = 0; i < BH_BLOCK; i++) {
        uint32_t bits;
        memcpy(&bits, values + i, sizeof bits);
        places[i] = (bits >> BH_CELL_BITS) * (uint32_t)sizeof *cells;
        extremes[i] = (bits & BH_CELL_MASK) | (~bits & BH_CELL_MASK) << 16;
    }
    for (size_t line = 0; line < BH_BLOCK; line += 16) {
        prefetch_ahead(values + line);
#pragma GCC unroll 16
        for (size_t i = line; i < line + 16; i++) {
            __m128i *cell = (__m128i *)((char *)cells + places[i]);
            const __m128i own = _mm_loadu_si32(extremes + i);
            const __m128i sums = _mm_add_epi64(_mm_loadu_si128(cell), (own & low_bits) | one_more);
            _mm_storeu_si128(cell, _mm_max_epu16(sums, _mm_slli_si128(own, 12)));
        }
    }
}

/* ---- Bits ------------------------------------------------------------------------------------ */

static inline size_t ones(uint64_t bits) {
    return (size_t)_mm_popcnt_u64(bits);
}

/* The offset of the nth set bit, counting from 0. */
static inline size_t nth_one(uint64_t bits, size_t n) {
    return (size_t)_tzcnt_u64(_pdep_u64(UINT64_C(1) << n, bits));
}

/* The bits from `offset` on. At least 57 are real, and the rest are 0. */
static inline uint64_t window(const void *bits, size_t offset) {
    uint64_t word;
    memcpy(&word, (const uint8_t *)bits + offset / 8, sizeof word);
    return word >> (offset % 8);
}

static size_t count_bits(const uint64_t *words) {
    size_t count = 0;
    for (size_t word = 0; word < BH_BLOCK_WORDS; word++)
        count += ones(words[word]);
    return count;
}

static size_t list_bits(const uint64_t *words, uint16_t *offsets) {
    const uint8_t *bytes = (const uint8_t *)words;
    __m128i first = _mm_setzero_si128();
    size_t count = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < BH_BLOCK / 8; i++) {
        const uint8_t byte = bytes[i];
        const uint64_t spread = _pdep_u64(byte, UINT64_C(0x0101010101010101)) * 0xff;
        const uint64_t packed = _pext_u64(UINT64_C(0x0706050403020100), spread);
        const __m128i within = _mm_cvtepu8_epi16(_mm_cvtsi64_si128((long long)packed));
        _mm_storeu_si128((void *)(offsets + count), _mm_add_epi16(within, first));
        first = _mm_add_epi16(first, _mm_set1_epi16(8));
        count += ones(byte);
    }
    return count;
}

static void keep_below(uint64_t *words, const uint32_t *values, uint32_t bound) {
    const size_t count = count_bits(words);
    const __m256i limit = _mm256_set1_epi32((int)bound);
    uint8_t below[BH_BLOCK / 8 + 8] = {0};
    for (size_t i = 0; i < count; i += 8) {
        const __m256i x = load_ints(values + i);
        const __m256i reached = _mm256_cmpeq_epi32(_mm256_max_epu32(x, limit), x);
        below[i / 8] = (uint8_t)~_mm256_movemask_ps(_mm256_castsi256_ps(reached));
    }
    size_t used = 0;
    for (size_t word = 0; word < BH_BLOCK_WORDS; word++) {
        /* In halves, because a window is short of 64 bits. */
        const uint64_t low = words[word] & UINT32_MAX;
        const uint64_t high = words[word] ^ low;
        words[word] =
            _pdep_u64(window(below, used), low) | _pdep_u64(window(below, used + ones(low)), high);
        used += ones(low) + ones(high);
    }
}

static void survey(const bh_locator *locator, size_t block, size_t before) {
    uint16_t offsets[BH_BLOCK];
    const size_t count = list_bits(locator->words + block * BH_BLOCK_WORDS, offsets);
    const size_t spacing = (size_t)1 << locator->shift;
    uint32_t *next = locator->landmarks + (before + spacing - 1) / spacing;
    for (size_t i = -before % spacing; i < count; i += spacing)
        *next++ = (uint32_t)(block * BH_BLOCK + offsets[i]);
}

static void locate(const bh_locator *locator, uint32_t *ranks, size_t count) {
    /* Each loop waits on one array only, so that many cache misses overlap. */
    const bh_locator map = *locator;
    uint32_t starts[BH_BLOCK];
    for (uint32_t *piece = ranks; piece < ranks + count; piece += BH_BLOCK) {
        const size_t length = bh_smaller(BH_BLOCK, (size_t)(ranks + count - piece));
        for (size_t i = 0; i < length; i++)
            starts[i] = map.landmarks[piece[i] >> map.shift];
#pragma GCC unroll 4
        for (size_t i = 0; i < length; i++) {
            size_t start = starts[i];
            size_t skip = _bzhi_u32(piece[i], map.shift);
            uint64_t bits = window(map.words, start);
            while (__builtin_expect(ones(bits) <= skip, 0)) {
                skip -= ones(bits);
                start = start / 8 * 8 + 64;
                bits = window(map.words, start);
            }
            piece[i] = (uint32_t)(start + nth_one(bits, skip));
        }
    }
}

/* ---- The Feistel network --------------------------------------------------------------------- */

typedef uint16_t halves __attribute__((vector_size(32)));

/* A round is one long chain of multiplications, so several vectors go through it side by side. */
enum {
    ABREAST = BH_FEISTEL_BATCH / 16
};

static inline halves multiply_high(halves x, uint16_t factor) {
    return (halves)_mm256_mulhi_epu16((__m256i)x, _mm256_set1_epi16((short)factor));
}

static inline halves scramble(halves half, const uint16_t key[2]) {
    const halves keyed = half ^ key[0];
    const halves folded =
        keyed * (uint16_t)BH_FEISTEL_MIX_1 ^ multiply_high(keyed, BH_FEISTEL_MIX_1);
    return (folded ^ key[1]) * (uint16_t)BH_FEISTEL_MIX_2;
}

/* Modulo `rows`, which also holds when that is 2^16 and so reads as 0. */
static inline halves subtract_rows(halves row, halves shift, uint16_t rows) {
    return row - shift + ((halves)(row < shift) & rows);
}

typedef uint32_t wholes __attribute__((vector_size(32)));

static inline void split(wholes first, wholes second, int column_bits, halves *row,
                         halves *column) {
    const uint32_t low = (1U << column_bits) - 1;
    *row = (halves)_mm256_packus_epi32((__m256i)(first >> column_bits),
                                       (__m256i)(second >> column_bits));
    *column = (halves)_mm256_packus_epi32((__m256i)(first & low), (__m256i)(second & low));
}

/* Stores sixteen values, and returns the larger of each two. */
static inline __m256i join(uint32_t *values, int column_bits, halves row, halves column) {
    const __m256i top = (__m256i)(column << (16 - column_bits));
    const wholes first = (wholes)_mm256_unpacklo_epi16(top, (__m256i)row) >> (16 - column_bits);
    const wholes second = (wholes)_mm256_unpackhi_epi16(top, (__m256i)row) >> (16 - column_bits);
    memcpy(values, &first, sizeof first);
    memcpy(values + 8, &second, sizeof second);
    return _mm256_max_epu32((__m256i)first, (__m256i)second);
}

static inline __attribute__((always_inline)) uint32_t run_network(const bh_feistel *network,
                                                                  bool forward, uint32_t first,
                                                                  uint32_t stride, size_t count,
                                                                  uint32_t *results) {
    const bh_feistel net = *network;
    const int column_bits = (int)net.column_bits;
    const uint16_t rows = (uint16_t)net.rows;
    wholes next = first + stride * (wholes){0, 1, 2, 3, 4, 5, 6, 7};
    __m256i largest = _mm256_setzero_si256();
    for (uint32_t *batch = results; batch < results + count; batch += BH_FEISTEL_BATCH) {
        halves row[ABREAST];
        halves column[ABREAST];
        for (size_t v = 0; v < ABREAST; v++, next += 16 * stride)
            split(next, next + 8 * stride, column_bits, &row[v], &column[v]);
        for (uint32_t done = 0; done < net.rounds; done += 2) {
            const uint32_t round = forward ? done : net.rounds - 2 - done;
#pragma GCC unroll 8
            for (size_t v = 0; v < ABREAST; v++) {
                if (!forward)
                    column[v] ^= scramble(row[v], net.keys[round + 1]) >> (16 - column_bits);
                const halves shift =
                    multiply_high(scramble(column[v], net.keys[round]), net.shifts);
                row[v] = subtract_rows(row[v], forward ? shift : rows - shift, rows);
                if (forward)
                    column[v] ^= scramble(row[v], net.keys[round + 1]) >> (16 - column_bits);
            }
        }
        for (size_t v = 0; v < ABREAST; v++)
            largest =
                _mm256_max_epu32(largest, join(batch + 16 * v, column_bits, row[v], column[v]));
    }
    const wholes lanes = (wholes)largest;
    uint32_t bound = 0;
    for (size_t lane = 0; lane < 8; lane++)
        bound = lanes[lane] > bound ? lanes[lane] : bound;
    return bound;
}

static uint32_t encipher(const bh_feistel *network, uint32_t first, uint32_t stride, size_t count,
                         uint32_t *results) {
    return run_network(network, true, first, stride, count, results);
}

static uint32_t decipher(const bh_feistel *network, uint32_t first, uint32_t stride, size_t count,
                         uint32_t *results) {
    return run_network(network, false, first, stride, count, results);
}

/* ---- Scores ---------------------------------------------------------------------------------- */

static size_t merge(const float *reports, const float *latest, float *merged, uint64_t *reported) {
    uint8_t *bytes = (uint8_t *)reported;
    size_t non_finite = 0;
    for (size_t i = 0; i < BH_BLOCK; i += 8) {
        prefetch_ahead(reports + i);
        prefetch_ahead(latest + i);
        const __m256 report = _mm256_loadu_ps(reports + i);
        const __m256 silent = _mm256_cmp_ps(report, _mm256_set1_ps(-INFINITY), _CMP_EQ_OQ);
        const __m256 broken = _mm256_cmp_ps(report, _mm256_set1_ps(INFINITY), _CMP_EQ_OQ);
        const __m256 value = _mm256_blendv_ps(report, _mm256_set1_ps(NAN), broken);
        _mm256_storeu_ps(merged + i, _mm256_blendv_ps(value, _mm256_loadu_ps(latest + i), silent));
        bytes[i / 8] = (uint8_t)~_mm256_movemask_ps(silent);
        non_finite += ones((uint64_t)_mm256_movemask_ps(broken));
    }
    return non_finite;
}

/* Streaming stores do not read what they replace, which halves the time. */
static void erase(float *reports, size_t blocks) {
    for (size_t i = 0; i < blocks * BH_BLOCK; i += 8)
        _mm256_stream_ps(reports + i, _mm256_set1_ps(-INFINITY));
    _mm_sfence();
}

/* Whether each of 32 values is above a bound, or with `strictly` false, at least that. Packing the
 * answers costs half as much as moving them out four at a time, but leaves their pairs shuffled. */
static inline uint64_t passing(const double *values, __m256d bound, bool strictly) {
    __m256i eights[4];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        __m256 fours[2];
        for (size_t half = 0; half < 2; half++) {
            const __m256d x = load(values + 8 * i + 4 * half);
            fours[half] = _mm256_castpd_ps(strictly ? _mm256_cmp_pd(x, bound, _CMP_GT_OQ)
                                                    : _mm256_cmp_pd(x, bound, _CMP_GE_OQ));
        }
        eights[i] = _mm256_castps_si256(_mm256_shuffle_ps(fours[0], fours[1], 0x88));
    }
    const uint32_t pairs = (uint32_t)_mm256_movemask_epi8(_mm256_packs_epi16(
        _mm256_packs_epi32(eights[0], eights[1]), _mm256_packs_epi32(eights[2], eights[3])));
    return _pdep_u32(pairs, 0x33333333) | _pdep_u32(pairs >> 16, 0xcccccccc);
}

static size_t sift(const double *values, double low, double high, uint64_t *above,
                   uint16_t *offsets) {
    size_t count = 0;
    for (size_t first = 0; first < BH_BLOCK; first += 64) {
        const double *group = values + first;
        const uint64_t over =
            passing(group, splat(high), true) | passing(group + 32, splat(high), true) << 32;
        uint64_t inside =
            (passing(group, splat(low), false) | passing(group + 32, splat(low), false) << 32) &
            ~over;
        above[first / 64] = over;
        uint16_t *next = offsets + count;
        count += (size_t)_mm_popcnt_u64(inside);
        do { /* four at a time, wanted or not, so that the branch is predictable */
            for (size_t i = 0; i < 4; i++, inside = _blsr_u64(inside))
                *next++ = (uint16_t)(first + _tzcnt_u64(inside));
        } while (inside);
    }
    return count;
}

const bh_kernels bh_avx2_kernels = {
    .widen = {widen_u8, widen_u32, widen_f32, widen_f64},
    .narrow = {narrow_u8, narrow_u32, narrow_f32, narrow_f64},
    .broadcast = broadcast,
    .unary = unary,
    .binary = binary,
    .blend = blend,
    .compare = compare,
    .classify = classify,
    .total = total,
    .between = between,
    .sift = sift,
    .total_f32 = total_f32,
    .between_f32 = between_f32,
    .count_f32 = count_f32,
    .count_bits = count_bits,
    .list_bits = list_bits,
    .keep_below = keep_below,
    .encipher = encipher,
    .decipher = decipher,
    .survey = survey,
    .locate = locate,
    .merge = merge,
    .erase = erase,
};
