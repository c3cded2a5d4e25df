/* Picks values out of a JSON object, to show them. */
#ifndef CLI_IO_JSON_H
#define CLI_IO_JSON_H

#include "io/span.h"

/* A member's value as text, for the caller to free: a string without its quotes and escapes, and
 * anything else as it stands. It is empty for null or no such member. NULL means no memory. */
char *json_member(span object, const char *name);

#endif
