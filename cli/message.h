/* What the command says on standard error. */
#ifndef CLI_MESSAGE_H
#define CLI_MESSAGE_H

#include <stdbool.h>

/* Prints one line, after the program's name. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Says why something failed, and evaluates to false. A macro, so that analysers see the value. */
#define FAIL(...) (say(__VA_ARGS__), false)

#endif
