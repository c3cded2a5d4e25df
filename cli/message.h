/* What the command says on standard error. */
#ifndef CLI_MESSAGE_H
#define CLI_MESSAGE_H

#include <stdbool.h>

/* Prints one line, after the program's name. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* After say_hold, say prints nothing and keeps the latest message, for say_held to print. */
void say_hold(void);
void say_held(const char *prefix);

/* Says why something failed, and evaluates to false. A macro, so that analysers see the value. */
#define FAIL(...) (say(__VA_ARGS__), false)

#endif
