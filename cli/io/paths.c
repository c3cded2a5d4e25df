#include "io/paths.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "message.h"

enum {
    MOST_LINKS = 40, /* as in Linux */
    MOST_RESERVED = 16
};

typedef struct used_path {
    const char *path;
    path_use use;
    const char *flag;
} used_path;

static used_path reserved[MOST_RESERVED];
static size_t reserved_count;

/* Up to and with the last slash. */
static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

bool path_follow(const char *path, char target[static PATH_MAX]) {
    int length = snprintf(target, PATH_MAX, "%s", path);
    for (int links = 0; length < PATH_MAX && links <= MOST_LINKS; links++) {
        char next[PATH_MAX] = "";
        if (readlink(target, next, sizeof next - 1) < 0)
            return true;
        const int kept = *next == '/' ? 0 : folder_length(target);
        length = kept + snprintf(target + kept, (size_t)(PATH_MAX - kept), "%s", next);
    }
    errno = length < PATH_MAX ? ELOOP : ENAMETOOLONG;
    return false;
}

/* A regular file by its inode, or one that is still to be made by its folder's and its name. */
typedef struct file_id {
    struct stat inode;
    char name[PATH_MAX];
} file_id;

/* False for pipes and devices, which can be shared, and for paths that lead nowhere. */
static bool identify(const char *path, file_id *id) {
    *id->name = '\0';
    if (stat(path, &id->inode) == 0)
        return S_ISREG(id->inode.st_mode);
    char target[PATH_MAX];
    if (!path_follow(path, target))
        return false;
    const int folder = folder_length(target);
    snprintf(id->name, sizeof id->name, "%s", target + folder);
    target[folder] = '\0';
    return stat(folder ? target : ".", &id->inode) == 0;
}

static bool is_same_file(const char *path, const char *other) {
    file_id a;
    file_id b;
    return identify(path, &a) && identify(other, &b) && a.inode.st_dev == b.inode.st_dev &&
           a.inode.st_ino == b.inode.st_ino && strcmp(a.name, b.name) == 0;
}

/* `a` comes no later than `b` in path_use. */
static bool can_share(path_use a, path_use b) {
    return b <= PATH_RESUMED || (a == PATH_RESUMED && b == PATH_CHECKPOINT) || a == PATH_APPENDED;
}

static bool refuse(const used_path *a, const used_path *b) {
    const char *path = strcmp(b->path, "/dev/stdout") == 0 ? a->path : b->path;
    if (a->use <= PATH_RESUMED)
        return FAIL("%s is an input, and would be written over by %s", path, b->flag);
    return FAIL("%s and %s would both write %s", a->flag, b->flag, path);
}

static bool avoids_partial(const used_path *checkpoint, const used_path *other) {
    char partial[PATH_MAX + sizeof ".partial"];
    snprintf(partial, sizeof partial, "%s.partial", checkpoint->path);
    return checkpoint->use != PATH_CHECKPOINT || !is_same_file(partial, other->path) ||
           FAIL("%s is where %s is written first, and would be written over", partial,
                checkpoint->flag);
}

/* Its path is NULL if it names no file. */
static used_path resolve(const char *path, path_use use, const char *flag) {
    if (!path || use == PATH_UNUSED || (use == PATH_SCRIPT && !strpbrk(path, "./")))
        return (used_path){0};
    if (use == PATH_READ && strcmp(path, "-") == 0)
        return (used_path){"/dev/stdin", use, flag};
    if (use == PATH_REPLACED && (strcmp(path, "-") == 0 || is_same_file(path, "/dev/stdout")))
        return (used_path){"/dev/stdout", PATH_APPENDED, "standard output"};
    return (used_path){path, use, flag};
}

bool path_check(const char *path, path_use use, const char *flag) {
    const used_path wanted = resolve(path, use, flag);
    if (!wanted.path)
        return true;
    for (const used_path *known = reserved; known < reserved + reserved_count; known++) {
        const used_path *a = known->use <= wanted.use ? known : &wanted;
        const used_path *b = known->use <= wanted.use ? &wanted : known;
        if (!can_share(a->use, b->use) && is_same_file(a->path, b->path))
            return refuse(a, b);
        if (!avoids_partial(a, b) || !avoids_partial(b, a))
            return false;
    }
    return true;
}

bool path_reserve(const char *path, path_use use, const char *flag) {
    if (!path_check(path, use, flag))
        return false;
    if (reserved_count == MOST_RESERVED)
        abort(); /* a command has only a few flags that name files */
    reserved[reserved_count] = resolve(path, use, flag);
    reserved_count += reserved[reserved_count].path != NULL;
    return true;
}
