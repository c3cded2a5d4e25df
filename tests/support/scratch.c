#include "support/scratch.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[PATH_MAX];

int scratch_enter(void **state) {
    (void)state;
    const char *above = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/billhook-XXXXXX", above && *above == '/' ? above : "/tmp");
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

int scratch_leave(void **state) {
    (void)state;
    return chdir("/") || nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

blob read_file(const char *path) {
    struct stat facts;
    FILE *file = fopen(path, "rb");
    if (!file || fstat(fileno(file), &facts) != 0)
        check_failed(__FILE__, __LINE__, "cannot read %s", path);
    blob contents = {.bytes = zeroed((size_t)facts.st_size + 1, 1)};
    contents.size = fread(contents.bytes, 1, (size_t)facts.st_size, file);
    fclose(file);
    return contents;
}

void write_file(const char *path, blob contents) {
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(contents.bytes, 1, contents.size, file) != contents.size || fclose(file))
        check_failed(__FILE__, __LINE__, "cannot write %s", path);
}

void write_text(const char *path, const char *text) {
    write_file(path, (blob){(char *)text, strlen(text)});
}

bool same_bytes(blob a, blob b) {
    return a.size == b.size && memcmp(a.bytes, b.bytes, a.size) == 0;
}
