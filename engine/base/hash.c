#include "base/hash.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "digests and bitmaps take memory to be little-endian");

uint64_t bh_hash(uint64_t seed, const void *bytes, size_t size) {
    return XXH3_64bits_withSeed(bytes, size, seed);
}

uint64_t bh_hash_string(uint64_t seed, const char *text) {
    return text ? bh_hash(seed, text, strlen(text)) : seed;
}

_Static_assert(sizeof(XXH3_state_t) <= sizeof(bh_checksum), "xxHash's state has grown");

void bh_checksum_start(bh_checksum *checksum) {
    XXH3_64bits_reset((XXH3_state_t *)checksum->state);
}

void bh_checksum_add(bh_checksum *checksum, const void *bytes, size_t size) {
    XXH3_64bits_update((XXH3_state_t *)checksum->state, bytes, size);
}

uint64_t bh_checksum_value(const bh_checksum *checksum) {
    return XXH3_64bits_digest((const XXH3_state_t *)checksum->state);
}
