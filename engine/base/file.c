#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

static bh_status read_open_file(bh_heap *heap, int file, const char *path, size_t limit,
                                char **text, size_t *size, bh_error *error) {
    struct stat facts;
    if (fstat(file, &facts) != 0)
        return BH_FAIL(error, BH_ERROR_FILE, "cannot read %s: %m", path);
    if (!S_ISREG(facts.st_mode))
        return BH_FAIL(error, BH_ERROR_FILE, "cannot read %s: it is not a regular file", path);
    const size_t expected = (size_t)facts.st_size;
    if (expected > limit)
        return BH_FAIL(error, BH_ERROR_FILE, "%s has %zu bytes, over the limit of %zu", path,
                       expected, limit);
    char *bytes = bh_alloc(heap, expected + 1);
    if (!bytes)
        return BH_FAIL_MEMORY(error, "reading a file");
    size_t filled = 0;
    while (filled < expected) {
        const ssize_t got = read(file, bytes + filled, expected - filled);
        if (got == 0)
            break;
        if (got > 0) {
            filled += (size_t)got;
        } else if (errno != EINTR) {
            bh_error_set(error, BH_ERROR_FILE, "cannot read %s: %m", path);
            bh_free(bytes);
            return BH_ERROR_FILE;
        }
    }
    bytes[filled] = '\0';
    *text = bytes;
    *size = filled;
    return BH_OK;
}

bh_status bh_file_read(bh_heap *heap, const char *path, size_t limit, char **text, size_t *size,
                       bh_error *error) {
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return BH_FAIL(error, BH_ERROR_FILE, "cannot read %s: %m", path);
    const bh_status status = read_open_file(heap, file, path, limit, text, size, error);
    close(file);
    return status;
}
