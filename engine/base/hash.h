/* XXH3, for digests and checksums. Its values are stored, so it must never change. */
#ifndef BH_BASE_HASH_H
#define BH_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* Hashes chain: pass the hash so far as the seed. */
uint64_t bh_hash(uint64_t seed, const void *bytes, size_t size);

uint64_t bh_hash_string(uint64_t seed, const char *text); /* NULL leaves the seed as it is */

static inline uint64_t bh_hash_word(uint64_t seed, uint64_t word) {
    return bh_hash(seed, &word, sizeof word);
}

/* The same function with seed 0, fed piece by piece. */
typedef struct bh_checksum {
    _Alignas(64) unsigned char state[640];
} bh_checksum;

void bh_checksum_start(bh_checksum *checksum);
void bh_checksum_add(bh_checksum *checksum, const void *bytes, size_t size);
uint64_t bh_checksum_value(const bh_checksum *checksum);

#endif
