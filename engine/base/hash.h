/* XXH3, for digests and checksums. Its values are stored, so it must never change. */
#ifndef BH_BASE_HASH_H
#define BH_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* Hashes chain: pass the hash so far as the seed. */
uint64_t bh_hash(uint64_t seed, const void *bytes, size_t size);

static inline uint64_t bh_hash_word(uint64_t seed, uint64_t word) {
    return bh_hash(seed, &word, sizeof word);
}

#endif
