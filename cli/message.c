#include "message.h"

#include <limits.h>
#include <stdarg.h>

#include "printable.h"

void say(const char *format, ...) {
    char message[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fputs("billhook: ", stderr);
    printable_write(stderr, message, PRINTABLE_LINES); /* it may quote a script or a checkpoint */
    fputc('\n', stderr);
}
