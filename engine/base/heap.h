/* The one seam that all engine memory passes through: it counts, limits and can inject failures.
 * A heap belongs to one engine and is used from the calling thread only, never from workers. */
#ifndef BH_BASE_HEAP_H
#define BH_BASE_HEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Watches allocations that are about to be made. Returning false refuses one. */
typedef struct bh_heap_guard {
    bool (*allow)(void *user, size_t growth);
    void *user;
} bh_heap_guard;

typedef struct bh_heap {
    size_t bytes;
    size_t peak_bytes;
    uint64_t allocations;
    bh_heap_guard guard;
} bh_heap;

/* Blocks are aligned to a cache line and remember their heap and size. NULL means no memory. */
void *bh_alloc(bh_heap *heap, size_t size) __attribute__((malloc));
void *bh_alloc_zeroed(bh_heap *heap, size_t size) __attribute__((malloc));
void bh_free(void *block);

/* A zeroed struct whose first member is a new heap, which counts the struct itself too. Free it
 * after everything else on that heap. */
void *bh_heap_owner_new(size_t size);
void bh_heap_owner_free(void *owner);

/* A copy of `size` bytes, with a NUL after them. */
char *bh_copy_text(bh_heap *heap, const char *text, size_t size);
char *bh_copy_string(bh_heap *heap, const char *text);

/* realloc for callers that track sizes themselves, as Lua does: a NULL block allocates, and a new
 * size of 0 frees. These blocks carry no header, so bh_free cannot take them. */
void *bh_resize(bh_heap *heap, void *block, size_t old_size, size_t new_size);

#endif
