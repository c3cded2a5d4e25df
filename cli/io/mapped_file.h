/* A whole file as read-only memory. What cannot be mapped, such as a pipe, is copied. */
#ifndef CLI_IO_MAPPED_FILE_H
#define CLI_IO_MAPPED_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <time.h>

typedef struct mapped_file {
    unsigned char *bytes;
    size_t size; /* at least 1: an empty file is refused */
    bool copied;
    int descriptor; /* these two only if it is mapped */
    struct timespec modified;
} mapped_file;

/* Whether a file that starts so will be refused, however it goes on. */
typedef bool (*too_long_fn)(const mapped_file *start);

/* The path "-" is standard input. Copying a pipe, which may have no end, stops early once it is
 * too long. On failure says why. */
bool mapped_file_open(mapped_file *file, const char *path, too_long_fn too_long);

void mapped_file_close(mapped_file file);

/* A mapping shows what another program writes into the file, but not a file that replaces it. */
bool mapped_file_is_unchanged(const mapped_file *file);

/* What messages call the file at this path. */
const char *mapped_file_name(const char *path);

#endif
