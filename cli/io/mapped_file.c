#include "io/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "message.h"

enum {
    FIRST_CAPACITY = 1 << 16,
    WRITER_WAIT_MS = 2000
};

/* This and the next return NULL, or the reason that they failed. */
static const char *copy(mapped_file *file, int descriptor, too_long_fn too_long) {
    file->copied = true;
    for (size_t capacity = 0;;) {
        if (file->size == capacity) {
            if (capacity > 0 && too_long(file))
                return NULL;
            capacity = capacity ? 2 * capacity : FIRST_CAPACITY;
            unsigned char *larger = realloc(file->bytes, capacity);
            if (!larger)
                return "out of memory";
            file->bytes = larger;
        }
        const ssize_t count = read(descriptor, file->bytes + file->size, capacity - file->size);
        if (count == 0)
            return NULL;
        if (count > 0)
            file->size += (size_t)count;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, -1);
        else if (errno != EINTR)
            return strerror(errno);
    }
}

static const char *load(mapped_file *file, int descriptor, too_long_fn too_long) {
    struct stat about;
    if (fstat(descriptor, &about) != 0)
        return strerror(errno);
    if (S_ISDIR(about.st_mode))
        return "it is a folder, not a file";
    if (S_ISREG(about.st_mode) && about.st_size > 0 && lseek(descriptor, 0, SEEK_CUR) == 0) {
        void *bytes = mmap(NULL, (size_t)about.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
        if (bytes == MAP_FAILED)
            return strerror(errno);
        *file =
            (mapped_file){.bytes = bytes, .size = (size_t)about.st_size, .modified = about.st_mtim};
        return NULL;
    }

    const bool piped = S_ISFIFO(about.st_mode);
    if (piped) /* a named one reads as empty until its writer has opened it */
        poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, WRITER_WAIT_MS);
    const char *reason = copy(file, descriptor, too_long);
    if (reason || file->size > 0)
        return reason;
    return piped ? "it is a pipe, and nothing came through it" : "the file is empty";
}

bool mapped_file_open(mapped_file *file, const char *path, too_long_fn too_long) {
    *file = (mapped_file){0};
    const int descriptor =
        strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_NONBLOCK);
    if (descriptor < 0)
        return FAIL("cannot read %s: %s", mapped_file_name(path), strerror(errno));
    const char *reason = load(file, descriptor, too_long);
    if (reason || file->copied)
        close(descriptor);
    else
        file->descriptor = descriptor;
    if (!reason)
        return true;
    mapped_file_close(*file);
    *file = (mapped_file){0};
    return FAIL("cannot read %s: %s", mapped_file_name(path), reason);
}

void mapped_file_close(mapped_file file) {
    if (file.copied) {
        free(file.bytes);
    } else if (file.bytes) {
        munmap(file.bytes, file.size);
        close(file.descriptor);
    }
}

bool mapped_file_is_unchanged(const mapped_file *file) {
    struct stat now;
    return file->copied ||
           (fstat(file->descriptor, &now) == 0 && (size_t)now.st_size == file->size &&
            now.st_mtim.tv_sec == file->modified.tv_sec &&
            now.st_mtim.tv_nsec == file->modified.tv_nsec);
}

const char *mapped_file_name(const char *path) {
    return strcmp(path, "-") == 0 ? "standard input" : path;
}
