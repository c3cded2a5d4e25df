/* Finding the name that a misspelt word was meant to be. */
#ifndef CLI_USAGE_NEAREST_H
#define CLI_USAGE_NEAREST_H

#include <stddef.h>

typedef struct nearest {
    const char *word; /* set this, and zero the rest */
    const char *name; /* the closest one offered; NULL while none is a plausible match */
    size_t distance;
} nearest;

void nearest_offer(nearest *search, const char *name);

#endif
