/* The tensor kernels with AVX2. They take 64 values at a time, and leave what remains, and float64,
 * to the scalar ones. */
#include <immintrin.h>

#include "base/dtype.h"
#include "sparsity/kernels.h"

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 8")

/* Bytes: a block of float32, which then arrives while the one before is being worked on. A prune of
 * 25M weights took about a sixth longer with half of this, or with none. */
enum {
    AHEAD = 4096
};

/* How many of the values are done here. */
static size_t vector_part(bh_dtype dtype, bh_bits bits) {
    return dtype == BH_FLOAT64 ? 0 : bits.count / 64 * 64;
}

INLINE void prefetch(const char *group, size_t width) {
    UNROLLED for (size_t line = 0; line < width; line++) {
        __builtin_prefetch(group + AHEAD + 64 * line);
    }
}

INLINE __m256i load(const char *group, size_t vector) {
    return _mm256_loadu_si256((const __m256i *)group + vector);
}

/* Ones in the lanes whose bit is clear, for one of the 2 x width vectors of a word's values. */
INLINE __m256i cleared(uint64_t word, size_t width, size_t vector) {
    const __m256i zero = _mm256_setzero_si256();
    if (width == 2) {
        const __m256i lanes = _mm256_setr_epi16(1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048,
                                                4096, 8192, 16384, INT16_MIN);
        const __m256i bits = _mm256_shuffle_epi8(
            _mm256_set1_epi64x((int64_t)word), _mm256_set1_epi16((short)(0x100 + 0x202 * vector)));
        return _mm256_cmpeq_epi16(_mm256_and_si256(bits, lanes), zero);
    }
    const __m256i lanes =
        _mm256_slli_epi32(_mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128), (int)(vector % 4 * 8));
    const __m256i bits = _mm256_set1_epi32((int)(word >> vector / 4 * 32));
    return _mm256_cmpeq_epi32(_mm256_and_si256(bits, lanes), zero);
}

INLINE void keep_groups(char *values, size_t width, bh_bits bits, size_t count,
                        const char *outside) {
    for (size_t i = 0; i < count; i += 64) {
        const uint64_t word = bh_bits_word(bits, i);
        char *group = values + i * width;
        if (word == UINT64_MAX)
            continue;
        prefetch(group, width);
        UNROLLED for (size_t vector = 0; vector < 2 * width; vector++) {
            const __m256i gone = cleared(word, width, vector);
            const __m256i own = load(group, vector);
            _mm256_storeu_si256(
                (__m256i *)group + vector,
                outside ? _mm256_blendv_epi8(own, load(outside + i * width, vector), gone)
                        : _mm256_andnot_si256(gone, own));
        }
    }
}

static void keep(void *values, bh_dtype dtype, bh_bits bits, const void *outside) {
    const size_t count = vector_part(dtype, bits);
    const size_t width = bh_dtype_size(dtype);
    if (width == 2)
        keep_groups(values, 2, bits, count, outside);
    else
        keep_groups(values, 4, bits, count, outside);
    bh_scalar_tensor_kernels.keep((char *)values + count * width, dtype, bh_bits_from(bits, count),
                                  outside ? (const char *)outside + count * width : NULL);
}

/* Raises each lane of `most` to the value's magnitude, unless it is one of those `passed` over. */
INLINE __m256i raised(__m256i most, __m256i value, __m256i passed, size_t width) {
    const __m256i sign = width == 2 ? _mm256_set1_epi16(INT16_MIN) : _mm256_set1_epi32(INT32_MIN);
    value = _mm256_andnot_si256(_mm256_or_si256(passed, sign), value);
    return width == 2 ? _mm256_max_epu16(most, value) : _mm256_max_epu32(most, value);
}

/* The largest of the lanes and `rest`. */
INLINE uint64_t largest(__m256i most, size_t width, uint64_t rest) {
    if (width == 2)
        most = _mm256_srli_epi32(_mm256_max_epu16(most, _mm256_slli_epi32(most, 16)), 16);
    __m128i half = _mm_max_epu32(_mm256_castsi256_si128(most), _mm256_extracti128_si256(most, 1));
    half = _mm_max_epu32(half, _mm_srli_si128(half, 8));
    const uint32_t lane = (uint32_t)_mm_cvtsi128_si32(_mm_max_epu32(half, _mm_srli_si128(half, 4)));
    return lane > rest ? lane : rest;
}

INLINE __m256i peak_of_groups(const char *values, size_t width, bh_bits bits, size_t count) {
    __m256i most = _mm256_setzero_si256();
    for (size_t i = 0; i < count; i += 64) {
        const uint64_t word = bh_bits_word(bits, i);
        const char *group = values + i * width;
        prefetch(group, width);
        UNROLLED for (size_t vector = 0; vector < 2 * width; vector++) {
            most = raised(most, load(group, vector), cleared(word, width, vector), width);
        }
    }
    return most;
}

static uint64_t peak(const void *values, bh_dtype dtype, bh_bits bits) {
    const size_t count = vector_part(dtype, bits);
    const size_t width = bh_dtype_size(dtype);
    const __m256i most = width == 2 ? peak_of_groups(values, 2, bits, count)
                                    : peak_of_groups(values, 4, bits, count);
    return largest(most, width,
                   bh_scalar_tensor_kernels.peak((const char *)values + count * width, dtype,
                                                 bh_bits_from(bits, count)));
}

INLINE __m256i cut_groups(char *values, size_t width, bh_bits going, bh_bits kept, size_t count) {
    __m256i most = _mm256_setzero_si256();
    for (size_t i = 0; i < count; i += 64) {
        const uint64_t going_word = bh_bits_word(going, i);
        const uint64_t kept_word = bh_bits_word(kept, i);
        char *group = values + i * width;
        prefetch(group, width);
        UNROLLED for (size_t vector = 0; vector < 2 * width; vector++) {
            const __m256i own = load(group, vector);
            most = raised(most, own, cleared(going_word, width, vector), width);
            _mm256_storeu_si256((__m256i *)group + vector,
                                _mm256_andnot_si256(cleared(kept_word, width, vector), own));
        }
    }
    return most;
}

static uint64_t cut(void *values, bh_dtype dtype, bh_bits going, bh_bits kept) {
    const size_t count = vector_part(dtype, kept);
    const size_t width = bh_dtype_size(dtype);
    const __m256i most = width == 2 ? cut_groups(values, 2, going, kept, count)
                                    : cut_groups(values, 4, going, kept, count);
    return largest(most, width,
                   bh_scalar_tensor_kernels.cut((char *)values + count * width, dtype,
                                                bh_bits_from(going, count),
                                                bh_bits_from(kept, count)));
}

/* Rebiases the exponent, twice as far for an infinity or a NaN. A subnormal is made with a leading
 * one, which is then subtracted. */
INLINE __m256i from_float16(__m256i halves) {
    const __m256i exponent_bits = _mm256_set1_epi32(0x1f << 23);
    const __m256i bias = _mm256_set1_epi32((127 - 15) << 23);
    const __m256i least_normal = _mm256_set1_epi32((127 - 14) << 23);
    const __m256i shifted = _mm256_srli_epi32(_mm256_slli_epi32(halves, 17), 4);
    const __m256i exponent = _mm256_and_si256(shifted, exponent_bits);
    const __m256i special = _mm256_and_si256(_mm256_cmpeq_epi32(exponent, exponent_bits), bias);
    const __m256i normal = _mm256_add_epi32(_mm256_add_epi32(shifted, bias), special);
    const __m256 subnormal =
        _mm256_sub_ps(_mm256_castsi256_ps(_mm256_or_si256(shifted, least_normal)),
                      _mm256_castsi256_ps(least_normal));
    const __m256i magnitude =
        _mm256_blendv_epi8(normal, _mm256_castps_si256(subnormal),
                           _mm256_cmpeq_epi32(exponent, _mm256_setzero_si256()));
    return _mm256_or_si256(magnitude, _mm256_slli_epi32(_mm256_srli_epi32(halves, 15), 31));
}

/* Eight of a group's values, as float32. */
INLINE __m256i load_floats(const char *group, bh_dtype dtype, size_t eighth) {
    if (dtype == BH_FLOAT32)
        return load(group, eighth);
    const __m256i halves = _mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)group + eighth));
    return dtype == BH_BFLOAT16 ? _mm256_slli_epi32(halves, 16) : from_float16(halves);
}

INLINE void widen_groups(const char *values, bh_dtype dtype, bh_bits bits, size_t count,
                         double *out) {
    for (size_t i = 0; i < count; i += 64) {
        const uint64_t word = bh_bits_word(bits, i);
        const char *group = values + i * bh_dtype_size(dtype);
        prefetch(group, bh_dtype_size(dtype));
        UNROLLED for (size_t eighth = 0; eighth < 8; eighth++) {
            const __m256 floats =
                _mm256_castsi256_ps(/* all ones are a NaN */
                                    _mm256_or_si256(load_floats(group, dtype, eighth),
                                                    cleared(word, 4, eighth)));
            double *to = out + i + 8 * eighth;
            _mm256_storeu_pd(to, _mm256_cvtps_pd(_mm256_castps256_ps128(floats)));
            _mm256_storeu_pd(to + 4, _mm256_cvtps_pd(_mm256_extractf128_ps(floats, 1)));
        }
    }
}

static void widen(const void *values, bh_dtype dtype, bh_bits bits, double *out) {
    const size_t count = vector_part(dtype, bits);
    if (dtype == BH_FLOAT16)
        widen_groups(values, BH_FLOAT16, bits, count, out);
    else if (dtype == BH_BFLOAT16)
        widen_groups(values, BH_BFLOAT16, bits, count, out);
    else
        widen_groups(values, BH_FLOAT32, bits, count, out);
    bh_scalar_tensor_kernels.widen((const char *)values + count * bh_dtype_size(dtype), dtype,
                                   bh_bits_from(bits, count), out + count);
}

const bh_tensor_kernels bh_avx2_tensor_kernels = {keep, peak, cut, widen};
