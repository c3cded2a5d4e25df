#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/permissions.h"

bh_status bh_file_open(const char *path, int *file, size_t *size, bh_error *error) {
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    *file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (*file < 0)
        return BH_FAIL(error, BH_ERROR_FILE, "cannot read %s: %m", path);
    struct stat facts;
    if (fstat(*file, &facts) != 0) {
        bh_error_set(error, BH_ERROR_FILE, "cannot read %s: %m", path);
    } else if (!S_ISREG(facts.st_mode)) {
        bh_error_set(error, BH_ERROR_FILE, "cannot read %s: it is not a regular file", path);
    } else {
        *size = (size_t)facts.st_size;
        return BH_OK;
    }
    close(*file);
    *file = -1;
    return BH_ERROR_FILE;
}

ptrdiff_t bh_file_read_at(int file, size_t offset, void *bytes, size_t size) {
    size_t filled = 0;
    while (filled < size) {
        const ssize_t got =
            pread(file, (char *)bytes + filled, size - filled, (off_t)(offset + filled));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -1;
        filled += got > 0 ? (size_t)got : 0;
    }
    return (ptrdiff_t)filled;
}

bool bh_file_write(int file, const void *bytes, size_t size) {
    for (size_t written = 0; written < size;) {
        const ssize_t put = write(file, (const char *)bytes + written, size - written);
        if (put < 0 && errno != EINTR)
            return false;
        written += put > 0 ? (size_t)put : 0;
    }
    return true;
}

static bh_status read_whole(bh_heap *heap, int file, const char *path, char **text, size_t *size,
                            bh_error *error) {
    char *bytes = bh_alloc(heap, *size + 1);
    if (!bytes)
        return BH_FAIL_MEMORY(error, "reading a file");
    const ptrdiff_t filled = bh_file_read_at(file, 0, bytes, *size);
    if (filled < 0) {
        bh_error_set(error, BH_ERROR_FILE, "cannot read %s: %m", path);
        bh_free(bytes);
        return BH_ERROR_FILE;
    }
    bytes[filled] = '\0';
    *text = bytes;
    *size = (size_t)filled;
    return BH_OK;
}

bh_status bh_file_read(bh_heap *heap, const char *path, size_t limit, char **text, size_t *size,
                       bh_error *error) {
    int file = -1;
    BH_TRY(bh_file_open(path, &file, size, error));
    const bh_status status =
        *size <= limit ? read_whole(heap, file, path, text, size, error)
                       : BH_FAIL(error, BH_ERROR_FILE, "%s has %zu bytes, over the limit of %zu",
                                 path, *size, limit);
    close(file);
    return status;
}

bool bh_same_file(const char *path, const char *other) {
    struct stat first;
    struct stat second;
    return stat(path, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

char *bh_absolute_path(bh_heap *heap, const char *path) {
    char folder[PATH_MAX];
    if (path[0] == '/' || !getcwd(folder, sizeof folder))
        return bh_copy_string(heap, path);
    const size_t size = strlen(folder) + strlen(path) + 2;
    char *whole = bh_alloc(heap, size);
    if (whole)
        snprintf(whole, size, "%s/%s", folder, path);
    return whole;
}

/* ---- Replacing a file ------------------------------------------------------------------------ */

/* The temporary name is fixed, so that what a killed process left is reused and not piled up. Two
 * writers take turns by a lock; the second finds the file renamed, and starts again. */
static int open_temporary(const char *name, mode_t mode) {
    for (;;) {
        const int file = open(name, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, mode);
        if (file < 0)
            return -1;
        while (flock(file, LOCK_EX) != 0 && errno == EINTR) /* some file systems have no locks */
            continue;
        struct stat ours;
        struct stat named;
        const bool known = fstat(file, &ours) == 0 && stat(name, &named) == 0;
        const bool renamed = known ? ours.st_ino != named.st_ino : errno == ENOENT;
        if (known && !renamed && ftruncate(file, 0) == 0)
            return file;
        const int reason = errno;
        close(file);
        errno = reason;
        if (!renamed)
            return -1;
    }
}

bh_status bh_replacement_begin(bh_replacement *replacement, const char *path, bh_error *error) {
    replacement->exists = stat(path, &replacement->old) == 0;
    if (!replacement->exists && errno != ENOENT && errno != ENAMETOOLONG)
        return BH_FAIL(error, BH_ERROR_FILE, "cannot write %s: %m", path);
    if (replacement->exists && !S_ISREG(replacement->old.st_mode))
        return BH_FAIL(error, BH_ERROR_FILE, "cannot write %s: it is not a regular file", path);
    if (snprintf(replacement->temporary, PATH_MAX, "%s.partial", path) >= PATH_MAX)
        return BH_FAIL(error, BH_ERROR_FILE, "cannot write %.200s...: the path is too long", path);
    replacement->path = path;
    replacement->file = open_temporary(replacement->temporary, replacement->exists ? 0600 : 0666);
    if (replacement->file < 0)
        return BH_FAIL(error, BH_ERROR_FILE, "cannot write %s: %m", path);
    if (replacement->exists)
        (void)fchmod(replacement->file, 0600); /* a killed process may have left it readable */
    return BH_OK;
}

/* Makes the rename itself outlast a power cut. The new file is in place by now and not every file
 * system can do this, so a failure is not the save's. */
static void sync_folder(char *path) {
    char *slash = strrchr(path, '/');
    if (slash)
        slash[1] = '\0';
    const int folder = open(slash ? path : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        (void)fsync(folder);
        close(folder);
    }
}

bh_status bh_replacement_end(bh_replacement *replacement, int write_errno, bh_error *error) {
    errno = write_errno;
    const bool stored = write_errno == 0 && fsync(replacement->file) == 0;
    /* Last, since a read-only temporary file could not be reused. */
    if (stored && replacement->exists)
        bh_copy_permissions(replacement->file, replacement->path, &replacement->old);
    const bool replaced = stored && rename(replacement->temporary, replacement->path) == 0;
    if (replaced) {
        sync_folder(replacement->temporary);
    } else {
        bh_error_set(error, BH_ERROR_FILE, "cannot write %s: %m", replacement->path);
        unlink(replacement->temporary);
    }
    close(replacement->file); /* last, since it holds the lock */
    return replaced ? BH_OK : BH_ERROR_FILE;
}
