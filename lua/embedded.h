/* The Lua scripts that are compiled into the library. cmake/embed.cmake generates the tables. */
#ifndef BH_LUA_EMBEDDED_H
#define BH_LUA_EMBEDDED_H

#include <stddef.h>

typedef struct {
    const char *name; /* without folder or extension */
    const char *text; /* NUL-terminated */
    size_t size;      /* of the text, without its NUL */
} bh_embedded_file;

/* Each table is sorted by name, and ends with an entry whose name is NULL. */
extern const bh_embedded_file bh_embedded_policies[]; /* from policies/ */
extern const bh_embedded_file bh_embedded_runtime[];  /* from lua/runtime/ */

#endif
