#include "io/output.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/permissions.h"
#include "io/paths.h"
#include "message.h"

/* The outputs that have a temporary file, for the signal handler. */
static output *_Atomic temporaries;

static bool cannot_write(const char *name) {
    return FAIL("cannot write %s: %s", name, strerror(errno));
}

void output_remove_temporaries(void) {
    for (const output *out = temporaries; out; out = out->next_temporary)
        unlink(out->temporary);
}

static void clean_up_and_exit(int number) {
    output_remove_temporaries();
    signal(number, SIG_DFL);
    raise(number);
}

static void track_temporary(output *out) {
    out->next_temporary = temporaries;
    temporaries = out;
    static const int endings[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        if (signal(endings[i], clean_up_and_exit) == SIG_IGN)
            signal(endings[i], SIG_IGN); /* as under nohup */
}

static void forget_temporary(output *out) {
    if (temporaries == out)
        temporaries = out->next_temporary;
    for (output *other = temporaries; other; other = other->next_temporary)
        if (other->next_temporary == out)
            other->next_temporary = out->next_temporary;
    free(out->temporary);
    free(out->target);
}

static mode_t mode_of_new_files(void) {
    const mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

/* `old` describes the file that it will replace, if there is one. A link stays a link. */
static bool open_temporary(output *out, const struct stat *old) {
    static const char suffix[] = ".part-XXXXXX";
    char followed[PATH_MAX];
    char *target = path_follow(out->name, followed) ? strdup(followed) : NULL;
    const size_t size = target ? strlen(target) + sizeof suffix : 0;
    out->target = target;
    out->temporary = target ? malloc(size) : NULL;
    int descriptor = -1;
    if (out->temporary) {
        snprintf(out->temporary, size, "%s%s", target, suffix);
        descriptor = mkstemp(out->temporary);
    }
    if (descriptor >= 0) {
        track_temporary(out);
        if (old)
            bh_copy_permissions(descriptor, target, old);
        else
            fchmod(descriptor, mode_of_new_files()); /* some file systems have no modes */
        out->stream = fdopen(descriptor, "w");
        if (out->stream)
            return true;
    }
    cannot_write(out->name);
    if (descriptor >= 0) {
        close(descriptor);
        unlink(out->temporary);
    }
    forget_temporary(out);
    return false;
}

static bool is_standard_output(const struct stat *file) {
    struct stat standard;
    return fstat(STDOUT_FILENO, &standard) == 0 && standard.st_dev == file->st_dev &&
           standard.st_ino == file->st_ino;
}

output output_standard(void) {
    return (output){.stream = stdout, .name = "standard output"};
}

bool output_open(output *out, const char *path) {
    struct stat file;
    const bool exists = stat(path, &file) == 0;
    if (strcmp(path, "-") == 0 || (exists && is_standard_output(&file))) {
        *out = output_standard();
        return true;
    }

    *out = (output){.name = path};
    if (!exists)
        return open_temporary(out, NULL);
    if (!S_ISREG(file.st_mode)) {
        out->stream = fopen(path, "w");
        return out->stream || cannot_write(path);
    }
    if (access(path, W_OK) != 0)
        return cannot_write(path);
    return open_temporary(out, &file);
}

bool output_flush(output *out) {
    return (fflush(out->stream) == 0 && !ferror(out->stream)) || cannot_write(out->name);
}

bool output_close(output *out, bool complete) {
    bool good = complete && output_flush(out);
    if (fclose(out->stream) != 0 && good)
        good = cannot_write(out->name);
    if (!out->temporary)
        return good;

    if (good && rename(out->temporary, out->target) != 0)
        good = cannot_write(out->name);
    if (!good)
        unlink(out->temporary);
    forget_temporary(out);
    return good;
}

bool output_make_folder(const char *path) {
    char *above = strdup(path);
    if (!above)
        return FAIL("out of memory");
    for (char *slash = strchr(above, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(above, 0777); /* a failure that matters shows in the last step */
        *slash = '/';
    }
    free(above);

    if (mkdir(path, 0777) == 0)
        return true;
    const int cause = errno;
    struct stat existing;
    return (stat(path, &existing) == 0 && S_ISDIR(existing.st_mode)) ||
           FAIL("cannot make the folder %s: %s", path, strerror(cause));
}
