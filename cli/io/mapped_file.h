/* A whole file as read-only memory. */
#ifndef CLI_IO_MAPPED_FILE_H
#define CLI_IO_MAPPED_FILE_H

#include <stdbool.h>
#include <stddef.h>

typedef struct mapped_file {
    unsigned char *bytes;
    size_t size; /* at least 1: an empty file is refused */
} mapped_file;

/* On failure says why. */
bool mapped_file_open(mapped_file *file, const char *path);
void mapped_file_close(mapped_file file);

#endif
