#include "lua/reserve.h"

#include <string.h>

/* No single block may use it up. tests/faults shows whether starting up still fits. */
enum {
    RESERVE_SIZE = 64 << 10,
    LARGEST_BLOCK = RESERVE_SIZE / 4,
    ALIGNMENT = 16
};

bool bh_reserve_open(bh_reserve *reserve, bh_heap *heap) {
    *reserve = (bh_reserve){.heap = heap, .bytes = bh_alloc(heap, RESERVE_SIZE)};
    return reserve->bytes != NULL;
}

void bh_reserve_close(bh_reserve *reserve) {
    bh_free(reserve->bytes);
}

static void *take(bh_reserve *reserve, size_t size) {
    if (size > LARGEST_BLOCK || size > RESERVE_SIZE - reserve->used)
        return NULL;
    void *block = reserve->bytes + reserve->used;
    reserve->used += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return block;
}

void *bh_reserve_resize(bh_reserve *reserve, void *block, size_t old_size, size_t new_size,
                        bool *refused) {
    const bool reserved = (uintptr_t)block - (uintptr_t)reserve->bytes < RESERVE_SIZE;
    void *moved = reserved ? NULL : bh_resize(reserve->heap, block, old_size, new_size);
    if (moved || new_size == 0)
        return moved;
    *refused = true;
    moved = take(reserve, new_size);
    if (moved && block) {
        memcpy(moved, block, old_size < new_size ? old_size : new_size);
        if (!reserved)
            bh_resize(reserve->heap, block, old_size, 0);
    }
    return moved;
}
