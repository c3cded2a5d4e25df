/* Who may use a file. This needs nothing else of the engine, so the command compiles it too. */
#ifndef BH_BASE_PERMISSIONS_H
#define BH_BASE_PERMISSIONS_H

#include <sys/stat.h>

/* Gives an open file the owner, group, mode and access control list of the one at `path`, which
 * `old` describes, as far as this user and the file system can. */
void bh_copy_permissions(int file, const char *path, const struct stat *old);

#endif
