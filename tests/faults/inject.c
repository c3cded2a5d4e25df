#include "faults/inject.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/stat.h>
#include <unistd.h>

static struct {
    fault wanted;
    bool armed;
    long calls;
    long blocks;
} trap;

void fault_arm(fault wanted) {
    trap.wanted = wanted;
    trap.armed = true;
    trap.calls = trap.blocks = 0;
}

bool fault_disarm(void) {
    trap.armed = false;
    return trap.calls >= trap.wanted.nth;
}

long fault_blocks_gained(void) {
    return trap.blocks;
}

static bool strikes(fault_kind kind) {
    if (!trap.armed || kind != trap.wanted.kind)
        return false;
    trap.calls++;
    return trap.wanted.lasting ? trap.calls >= trap.wanted.nth : trap.calls == trap.wanted.nth;
}

/* Declares real_NAME, and begins the definition of what stands in for it. */
#define WRAP(type, name, ...)                               \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name); \
    type wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
    type wrap_##name(__VA_ARGS__)

/* ---- Memory ---------------------------------------------------------------------------------- */

static void *counted(void *block, long change) {
    trap.blocks += trap.armed && block ? change : 0;
    return block;
}

#ifdef BH_SYSTEM_MALLOC
WRAP(int, posix_memalign, void **block, size_t alignment, size_t size) {
    const int failure =
        strikes(FAULT_MEMORY) ? ENOMEM : real_posix_memalign(block, alignment, size);
    return failure || !counted(*block, 1) ? ENOMEM : 0;
}

WRAP(void *, realloc, void *block, size_t size) {
    return strikes(FAULT_MEMORY) ? NULL : counted(real_realloc(block, size), !block);
}

WRAP(void, free, void *block) {
    real_free(counted(block, -1));
}
#else
WRAP(void *, bh_je_mallocx, size_t size, int flags) {
    return strikes(FAULT_MEMORY) ? NULL : counted(real_bh_je_mallocx(size, flags), 1);
}

WRAP(void *, bh_je_realloc, void *block, size_t size) {
    return strikes(FAULT_MEMORY) ? NULL : counted(real_bh_je_realloc(block, size), !block);
}

WRAP(void, bh_je_free, void *block) {
    real_bh_je_free(counted(block, -1));
}
#endif

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
     void *argument) {
    return strikes(FAULT_MEMORY) ? EAGAIN : real_pthread_create(thread, attributes, run, argument);
}

/* ---- Files ----------------------------------------------------------------------------------- */

static bool fails_with(fault_kind kind, int reason) {
    if (!strikes(kind))
        return false;
    errno = reason;
    return true;
}

static bool file_fails(void) {
    if (strikes(FAULT_KILL))
        raise(SIGKILL);
    return fails_with(FAULT_FILE, EIO);
}

static bool slow_call_fails(void) {
    return file_fails() || fails_with(FAULT_INTERRUPTED, EINTR);
}

static size_t shortened(size_t size) {
    return strikes(FAULT_SHORT) ? (size + 1) / 2 : size;
}

/* The engine passes a mode whenever it passes O_CREAT, and otherwise the kernel ignores it. */
WRAP(int, open, const char *path, int flags, mode_t mode) {
    return file_fails() ? -1 : real_open(path, flags, mode);
}

WRAP(int, close, int file) {
    const int result = real_close(file); /* Linux closes it even when that fails */
    return file_fails() ? -1 : result;
}

WRAP(ssize_t, pread, int file, void *bytes, size_t size, off_t offset) {
    return slow_call_fails() ? -1 : real_pread(file, bytes, shortened(size), offset);
}

WRAP(ssize_t, write, int file, const void *bytes, size_t size) {
    if (strikes(FAULT_KILL) && real_write(file, bytes, size / 2) >= 0)
        raise(SIGKILL);
    return slow_call_fails() ? -1 : real_write(file, bytes, shortened(size));
}

WRAP(int, flock, int file, int operation) {
    return slow_call_fails() ? -1 : real_flock(file, operation);
}

WRAP(int, stat, const char *path, struct stat *facts) {
    return file_fails() ? -1 : real_stat(path, facts);
}

WRAP(int, fstat, int file, struct stat *facts) {
    return file_fails() ? -1 : real_fstat(file, facts);
}

WRAP(int, ftruncate, int file, off_t size) {
    return file_fails() ? -1 : real_ftruncate(file, size);
}

WRAP(int, fsync, int file) {
    return file_fails() ? -1 : real_fsync(file);
}

WRAP(int, rename, const char *from, const char *to) {
    return file_fails() ? -1 : real_rename(from, to);
}

WRAP(int, unlink, const char *path) {
    return file_fails() ? -1 : real_unlink(path);
}

WRAP(char *, getcwd, char *folder, size_t size) {
    return file_fails() ? NULL : real_getcwd(folder, size);
}
