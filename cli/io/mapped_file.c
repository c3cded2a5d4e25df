#include "io/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "message.h"

/* Returns NULL, or the reason that it failed. */
static const char *map(mapped_file *file, int descriptor) {
    struct stat about;
    if (fstat(descriptor, &about) != 0)
        return strerror(errno);
    if (S_ISDIR(about.st_mode))
        return "it is a folder, not a file";
    if (!S_ISREG(about.st_mode))
        return "it is a pipe or device, not a regular file";
    if (about.st_size == 0)
        return "the file is empty";

    void *bytes = mmap(NULL, (size_t)about.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return strerror(errno);
    *file = (mapped_file){.bytes = bytes, .size = (size_t)about.st_size};
    return NULL;
}

bool mapped_file_open(mapped_file *file, const char *path) {
    *file = (mapped_file){0};
    const int descriptor = open(path, O_RDONLY | O_NONBLOCK); /* a named pipe must not block */
    const char *reason = descriptor < 0 ? strerror(errno) : map(file, descriptor);
    if (descriptor >= 0)
        close(descriptor);
    return file->bytes || FAIL("cannot read %s: %s", path, reason);
}

void mapped_file_close(mapped_file file) {
    munmap(file.bytes, file.size);
}
