/* The files that this command reads and writes, so that none is written over by mistake. Two paths
 * are one file if they lead to it by any names or links, even before it exists. */
#ifndef CLI_IO_PATHS_H
#define CLI_IO_PATHS_H

#include <limits.h>
#include <stdbool.h>

typedef enum path_use {
    PATH_UNUSED,
    PATH_READ,       /* "-" is standard input */
    PATH_SCRIPT,     /* or the name of a built-in policy */
    PATH_RESUMED,    /* read whole before a checkpoint is saved, which may therefore replace it */
    PATH_CHECKPOINT, /* replaced, by way of PATH.partial */
    PATH_REPLACED,   /* "-" is standard output */
    PATH_APPENDED
} path_use;

/* Whether a path can be used so beside those that are reserved. If not, says why. `flag` names it
 * in that message. A path that is NULL can. */
bool path_check(const char *path, path_use use, const char *flag);

/* The same, and reserves it. It borrows both texts. */
bool path_reserve(const char *path, path_use use, const char *flag);

/* Where the links at the end of a path lead, which need not exist. False, with errno set, if they
 * go round in a circle or the path gets too long. */
bool path_follow(const char *path, char target[static PATH_MAX]);

#endif
