/* Memory that an interpreter gets once its heap has refused, for the short time until it stops.
 *
 * LuaJIT crashes or leaks if an allocation fails while it starts, sets up the FFI or leaves
 * compiled code. Those allocations are small, and small ones are served from here. */
#ifndef BH_LUA_RESERVE_H
#define BH_LUA_RESERVE_H

#include "base/heap.h"

typedef struct bh_reserve {
    bh_heap *heap;
    char *bytes;
    size_t used;
} bh_reserve;

bool bh_reserve_open(bh_reserve *reserve, bh_heap *heap);
void bh_reserve_close(bh_reserve *reserve);

/* bh_resize, with the reserve to fall back on. Sets *refused if the heap was not enough. */
void *bh_reserve_resize(bh_reserve *reserve, void *block, size_t old_size, size_t new_size,
                        bool *refused);

#endif
