/* The example's own random numbers, which are apart from the pruner's. */
#ifndef EXAMPLE_DRAW_H
#define EXAMPLE_DRAW_H

#include <stdint.h>

/* SplitMix64 (Steele, Lea and Flood, 2014). */
static inline uint64_t draw_bits(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* From 0 to limit - 1. */
static inline int64_t draw_below(uint64_t *state, int64_t limit) {
    return (int64_t)(draw_bits(state) % (uint64_t)limit);
}

#endif
