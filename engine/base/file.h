/* Files, with failures that name the path and the system's reason. */
#ifndef BH_BASE_FILE_H
#define BH_BASE_FILE_H

#include "base/heap.h"
#include "billhook.h"

/* Reads a whole regular file of at most `limit` bytes into a bh_alloc block, with a NUL after it.
 */
bh_status bh_file_read(bh_heap *heap, const char *path, size_t limit, char **text, size_t *size,
                       bh_error *error);

#endif
