/* Vectors as wide as the instruction set that this is compiled for. All that differs between AVX2
 * and AVX-512 is here, so the kernels of this folder are written once. */
#ifndef BH_COLUMN_VECTOR_WIDTH_H
#define BH_COLUMN_VECTOR_WIDTH_H

#include <immintrin.h>
#include <string.h>

#include "column/kernels.h"

#define INLINE static inline __attribute__((always_inline))

/* WIDE(add_pd) is that intrinsic at the full width. HOLDS(pd, x, y, _CMP_LT_OQ) has a bit for each
 * lane in which x < y, and BETWEEN for each in which low <= x <= high. */
#ifdef __AVX512F__
#define VECTOR_BYTES 64
#define WIDE(name) _mm512_##name
#define HOLDS(type, x, y, predicate) (uint64_t) _mm512_cmp_##type##_mask(x, y, predicate)
#define BETWEEN(type, x, low, high)                                                           \
    (uint64_t) _mm512_mask_cmp_##type##_mask(_mm512_cmp_##type##_mask(x, low, _CMP_GE_OQ), x, \
                                             high, _CMP_LE_OQ)
#else
#define VECTOR_BYTES 32
#define WIDE(name) _mm256_##name
#define HOLDS(type, x, y, predicate) \
    (uint64_t) _mm256_movemask_##type(_mm256_cmp_##type(x, y, predicate))
#define BETWEEN(type, x, low, high)                                                            \
    (uint64_t) _mm256_movemask_##type(_mm256_and_##type(_mm256_cmp_##type(x, low, _CMP_GE_OQ), \
                                                        _mm256_cmp_##type(x, high, _CMP_LE_OQ)))
#endif

typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
typedef long long integers __attribute__((vector_size(VECTOR_BYTES))); /* as intrinsics take them */
typedef uint32_t wholes __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t halves __attribute__((vector_size(VECTOR_BYTES)));

enum {
    DOUBLES = VECTOR_BYTES / sizeof(double),
    FLOATS = VECTOR_BYTES / sizeof(float),
    HALVES = VECTOR_BYTES / sizeof(uint16_t)
};

#define load WIDE(loadu_pd)
#define store WIDE(storeu_pd)
#define splat WIDE(set1_pd)

INLINE wholes load_wholes(const uint32_t *from) {
    wholes lanes;
    memcpy(&lanes, from, sizeof lanes);
    return lanes;
}

INLINE size_t ones(uint64_t bits) {
    return (size_t)_mm_popcnt_u64(bits);
}

#ifdef __AVX512F__

INLINE doubles load_widened(const float *from) {
    return _mm512_cvtps_pd(_mm256_loadu_ps(from));
}

/* By the lowest bits, one for each lane. */
INLINE doubles choose(uint64_t bits, doubles set, doubles clear) {
    return _mm512_mask_blend_pd((__mmask8)bits, clear, set);
}

INLINE uint64_t below(wholes x, uint32_t bound) {
    return _mm512_cmplt_epu32_mask((integers)x, _mm512_set1_epi32((int)bound));
}

INLINE uint64_t top_bits(const uint8_t *bytes) {
    return _mm512_movepi8_mask(_mm512_loadu_si512(bytes));
}

/* Writes `first` plus the offset of each set bit, into room for 32. */
INLINE void list_32_bits(uint32_t bits, uint16_t first, uint16_t *offsets) {
    const halves rising = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                           16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
    _mm512_storeu_si512(offsets, _mm512_maskz_compress_epi16(bits, (integers)(rising + first)));
}

#else

INLINE doubles load_widened(const float *from) {
    return _mm256_cvtps_pd(_mm_loadu_ps(from));
}

INLINE doubles choose(uint64_t bits, doubles set, doubles clear) {
    const integers signs =
        _mm256_sllv_epi64(_mm256_set1_epi64x((long long)bits), (integers){63, 62, 61, 60});
    return _mm256_blendv_pd(clear, set, (doubles)signs);
}

INLINE uint64_t below(wholes x, uint32_t bound) {
    return (uint64_t)_mm256_movemask_ps((floats)(x < bound));
}

INLINE uint64_t top_bits(const uint8_t *bytes) {
    return (uint32_t)_mm256_movemask_epi8(_mm256_loadu_si256((const void *)bytes));
}

INLINE void list_32_bits(uint32_t bits, uint16_t first, uint16_t *offsets) {
    for (int i = 0; i < 32; i += 8) {
        const uint8_t byte = (uint8_t)(bits >> i);
        const uint64_t spread = _pdep_u64(byte, UINT64_C(0x0101010101010101)) * 0xff;
        const uint64_t packed = _pext_u64(UINT64_C(0x0706050403020100), spread);
        const __m128i within = _mm_cvtepu8_epi16(_mm_cvtsi64_si128((long long)packed));
        _mm_storeu_si128((void *)offsets,
                         _mm_add_epi16(within, _mm_set1_epi16((short)(first + i))));
        offsets += ones(byte);
    }
}

#endif

/* ---- Loops ----------------------------------------------------------------------------------- */

#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed" /* a sanitizer keeps loops from being vectorised \
                                                  */
#endif

/* A loop for the compiler to vectorise. What it writes may be just where it reads. */
#define EACH_OF(first, count, statement)                                     \
    _Pragma("omp simd") for (size_t i = first; i < (first) + (count); i++) { \
        statement;                                                           \
    }

#define EACH(statement) EACH_OF(0, BH_BLOCK, statement)

/* A block is taken in stretches of as many values as a word has bits. */
#define EACH_STRETCH(first) for (size_t first = 0; (first) < BH_BLOCK; (first) += 64)

/* A word of bits for the stretch at `first`, from an expression for the `lanes` values at i. */
#define WORD_OF(first, lanes, bits)                                                     \
    __extension__({                                                                     \
        uint64_t word_ = 0;                                                             \
        _Pragma("GCC unroll 16") for (size_t lane_ = 0; lane_ < 64; lane_ += (lanes)) { \
            const size_t i = (first) + lane_;                                           \
            word_ |= (bits) << lane_;                                                   \
        }                                                                               \
        word_;                                                                          \
    })

/* Asks for the same stretch of an array's next block. The processor's own prefetching stops at the
 * end of a page, and this takes a third off a pass over 4-byte values. */
INLINE void prefetch_ahead(const void *stretch, size_t value_size) {
    for (size_t line = 0; line < value_size; line++)
        __builtin_prefetch((const char *)stretch + BH_BLOCK * value_size + 64 * line);
}

#endif
