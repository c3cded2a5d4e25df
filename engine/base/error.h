/* Filling in a bh_error, and passing a failure up. */
#ifndef BH_BASE_ERROR_H
#define BH_BASE_ERROR_H

#include "billhook.h"

/* Returns from the calling function unless `call` gives BH_OK. */
#define BH_TRY(call)                     \
    do {                                 \
        const bh_status tried_ = (call); \
        if (tried_ != BH_OK)             \
            return tried_;               \
    } while (0)

/* Records a failure in `error`, which may be NULL, and evaluates to its status. A macro, so that
 * compilers and analysers see that the result is not BH_OK. */
#define BH_FAIL(error, status, ...) (bh_error_set(error, status, __VA_ARGS__), (status))

#define BH_FAIL_MEMORY(error, doing) BH_FAIL(error, BH_ERROR_MEMORY, "out of memory while " doing)

void bh_error_set(bh_error *error, bh_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4), cold));

#endif
