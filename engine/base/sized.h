/* Public structs start with their size, so that hosts and libraries of different ages fit. */
#ifndef BH_BASE_SIZED_H
#define BH_BASE_SIZED_H

#include "billhook.h"

/* Checks that a host's struct of type `name` is there and was initialised. */
bh_status bh_sized_check(const void *theirs, const char *name, bh_error *error);

/* Copies a host's struct over `ours`, which holds the defaults for fields that an older host
 * lacks. A newer host that uses a field which this library lacks is refused, not ignored. */
bh_status bh_sized_read(void *ours, size_t size, const void *theirs, const char *name,
                        bh_error *error);

/* Fills in as much of a checked struct as it has room for, and zeroes what this library lacks. */
void bh_sized_write(void *theirs, const void *ours, size_t size);

#endif
