#include "base/sized.h"

#include <string.h>

#include "base/error.h"

enum {
    LARGEST_PLAUSIBLE = 4096
};

static size_t size_of(const void *theirs) {
    return *(const size_t *)theirs;
}

bh_status bh_sized_check(const void *theirs, const char *name, bh_error *error) {
    if (!theirs)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the %s is NULL", name);
    const size_t size = size_of(theirs);
    if (size < sizeof(size_t) || size > LARGEST_PLAUSIBLE || size % sizeof(size_t) != 0)
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "the %s has a size of %zu: initialise it with its BH_*_INIT macro", name,
                       size);
    return BH_OK;
}

bh_status bh_sized_read(void *ours, size_t size, const void *theirs, const char *name,
                        bh_error *error) {
    BH_TRY(bh_sized_check(theirs, name, error));
    const size_t given = size_of(theirs);
    for (size_t i = size; i < given; i++)
        if (((const char *)theirs)[i] != 0)
            return BH_FAIL(error, BH_ERROR_ARGUMENT,
                           "the %s sets a field that billhook %s lacks: upgrade the library", name,
                           bh_version());
    memcpy(ours, theirs, given < size ? given : size);
    return BH_OK;
}

void bh_sized_write(void *theirs, const void *ours, size_t size) {
    const size_t room = size_of(theirs);
    memset(theirs, 0, room);
    memcpy(theirs, ours, room < size ? room : size);
    *(size_t *)theirs = room;
}
