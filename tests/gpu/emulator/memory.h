/* The emulated GPU's memory, and the host's pinned memory. */
#ifndef BH_TESTS_EMULATOR_MEMORY_H
#define BH_TESTS_EMULATOR_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

/* Where memory is: a device's number, or one of these. */
enum {
    PINNED = -1,
    PAGEABLE = -2
};

/* Filled with junk, and aligned to 256 bytes as CUDA's is. NULL if there is no room. */
void *memory_allocate(size_t bytes, int place);

/* Returns the allocation's size. */
size_t memory_free(void *start);

/* PAGEABLE unless one allocation holds the whole range. */
int memory_place(const void *start, size_t bytes);

/* Lets code touch one device's memory and no other's; with PAGEABLE, none. */
void memory_expose(int device);

#endif
