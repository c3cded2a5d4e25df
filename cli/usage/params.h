/* Turning NAME=VALUE settings into the JSON object that a policy takes. */
#ifndef CLI_USAGE_PARAMS_H
#define CLI_USAGE_PARAMS_H

#include <stddef.h>

/* Each setting must hold an '='. A value that reads as a number, true or false becomes one, and any
 * other a string. The last setting of a name wins. The caller frees the text; NULL: no memory. */
char *params_to_json(const char *const *settings, size_t count);

#endif
