/* Counter-based random numbers: a value depends on its key and index alone, so any thread or rank
 * can compute any of them. Every plan rests on these bits; they must never change.
 *
 * The mixer is SplitMix64's (Steele, Lea and Flood, "Fast Splittable Pseudorandom Number
 * Generators", 2014), with Stafford's constants. */
#ifndef BH_BASE_RANDOM_H
#define BH_BASE_RANDOM_H

#include <stdint.h>

typedef uint64_t bh_key;

static inline uint64_t bh_random_bits(bh_key key, uint64_t index) {
    uint64_t bits = key + (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

/* An unrelated key for each branch: a seed's epochs, an epoch's draws. */
static inline bh_key bh_key_branch(bh_key key, uint64_t branch) {
    return bh_random_bits(bh_random_bits(key, UINT64_MAX - 1), branch);
}

/* Uniform in [0, 1). */
static inline double bh_random_unit(bh_key key, uint64_t index) {
    return (double)(int64_t)(bh_random_bits(key, index) >> 11) * 0x1p-53;
}

/* Uniform in [0, bound), with a bias below bound / 2^64. */
static inline uint64_t bh_random_below(bh_key key, uint64_t index, uint64_t bound) {
    __extension__ typedef unsigned __int128 wide;
    return (uint64_t)(((wide)bh_random_bits(key, index) * bound) >> 64);
}

#endif
