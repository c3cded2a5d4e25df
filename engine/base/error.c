#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void bh_error_set(bh_error *error, bh_status status, const char *format, ...) {
    if (!error)
        return;
    /* Written apart first, so that a message may quote the one that it replaces. */
    bh_error fresh = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
}
