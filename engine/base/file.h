/* Files, with failures that name the path and the system's reason. */
#ifndef BH_BASE_FILE_H
#define BH_BASE_FILE_H

#include <limits.h>
#include <sys/stat.h>

#include "base/heap.h"
#include "billhook.h"

/* Opens a regular file for reading, and gives its size. */
bh_status bh_file_open(const char *path, int *file, size_t *size, bh_error *error);

/* Returns how many bytes were read, which is less than `size` at the end, or -1 with errno set. */
ptrdiff_t bh_file_read_at(int file, size_t offset, void *bytes, size_t size);

/* Returns false, with errno set, unless all was written. */
bool bh_file_write(int file, const void *bytes, size_t size);

/* Reads a file of at most `limit` bytes into a bh_alloc block, with a NUL after it. */
bh_status bh_file_read(bh_heap *heap, const char *path, size_t limit, char **text, size_t *size,
                       bh_error *error);

/* Whether two paths lead to one file that exists. */
bool bh_same_file(const char *path, const char *other);

/* The path from the root, with links left as they are, as a bh_alloc block. */
char *bh_absolute_path(bh_heap *heap, const char *path);

/* A file that takes the place of `path` whole, on disk and with its permissions, or not at all. */
typedef struct bh_replacement {
    int file;
    const char *path;
    char temporary[PATH_MAX];
    bool exists;
    struct stat old;
} bh_replacement;

bh_status bh_replacement_begin(bh_replacement *replacement, const char *path, bh_error *error);

/* Ends it. If writing has failed, pass that errno, and the old file stays. */
bh_status bh_replacement_end(bh_replacement *replacement, int write_errno, bh_error *error);

#endif
