#include "message.h"

#include <limits.h>
#include <stdarg.h>

#include "printable.h"

static char latest[2 * PATH_MAX];
static bool holding;

static void print_latest(const char *prefix) {
    fprintf(stderr, "billhook: %s", prefix);
    printable_write(stderr, latest, PRINTABLE_LINES); /* it may quote a script or a checkpoint */
    fputc('\n', stderr);
}

void say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(latest, sizeof latest, format, arguments);
    va_end(arguments);
    if (!holding)
        print_latest("");
}

void say_hold(void) {
    holding = true;
}

void say_held(const char *prefix) {
    if (holding)
        print_latest(prefix);
}
