/* A tensor's share of a mask, which may start at any bit. */
#ifndef BH_SPARSITY_BITS_H
#define BH_SPARSITY_BITS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct bh_bits {
    const uint64_t *words; /* with a spare one at the end */
    size_t first;
    size_t count;
} bh_bits;

static inline bool bh_bits_has(bh_bits bits, size_t index) {
    return bits.words[(bits.first + index) / 64] >> (bits.first + index) % 64 & 1;
}

/* What is left after the first `skipped`. */
static inline bh_bits bh_bits_from(bh_bits bits, size_t skipped) {
    return (bh_bits){bits.words, bits.first + skipped, bits.count - skipped};
}

/* Ones for those of the 64 bits from `index` that are within the count. */
static inline uint64_t bh_bits_valid(bh_bits bits, size_t index) {
    return bits.count - index < 64 ? (UINT64_C(1) << (bits.count - index)) - 1 : UINT64_MAX;
}

/* The 64 bits from `index`, with zeros past the count. */
static inline uint64_t bh_bits_word(bh_bits bits, size_t index) {
    const uint64_t *pair = bits.words + (bits.first + index) / 64;
    const size_t shift = (bits.first + index) % 64;
    return (pair[0] >> shift | pair[1] << 1 << (63 - shift)) & bh_bits_valid(bits, index);
}

/* The reverse. `words` are those of `bits`, for writing. */
static inline void bh_bits_set_word(uint64_t *words, bh_bits bits, size_t index, uint64_t word) {
    const uint64_t changed = (word & bh_bits_valid(bits, index)) ^ bh_bits_word(bits, index);
    uint64_t *pair = words + (bits.first + index) / 64;
    const size_t shift = (bits.first + index) % 64;
    pair[0] ^= changed << shift;
    pair[1] ^= changed >> 1 >> (63 - shift);
}

#endif
