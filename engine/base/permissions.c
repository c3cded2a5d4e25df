#include "base/permissions.h"

#include <stdbool.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Where a file has a list, the group's bits of its mode are only the list's upper bound. */
static bool copy_access_list(int file, const char *path) {
    static const char name[] = "system.posix_acl_access";
    if (getxattr(path, name, NULL, 0) <= 0) {
        (void)fremovexattr(file, name); /* the folder may have given it one */
        return true;
    }
    char list[8192];
    const ssize_t size = getxattr(path, name, list, sizeof list);
    return size > 0 && fsetxattr(file, name, list, (size_t)size, 0) == 0;
}

void bh_copy_permissions(int file, const char *path, const struct stat *old) {
    const bool same_group =
        fchown(file, old->st_uid, old->st_gid) == 0 || fchown(file, (uid_t)-1, old->st_gid) == 0;
    mode_t mode = old->st_mode & 0777;
    /* Another group gets no more than everybody has. */
    if (!same_group || !copy_access_list(file, path))
        mode &= 0707 | (mode & 07) << 3;
    (void)fchmod(file, mode);
}
