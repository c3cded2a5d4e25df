/* Files for tests, in a working folder that lasts for one test. */
#ifndef BH_TESTS_SCRATCH_H
#define BH_TESTS_SCRATCH_H

#include "support/check.h"

/* In place of cmocka_unit_test. */
#define scratch_test(name) cmocka_unit_test_setup_teardown(name, scratch_enter, scratch_leave)
int scratch_enter(void **state);
int scratch_leave(void **state);

typedef struct blob {
    char *bytes; /* with a NUL after them; free it with free */
    size_t size;
} blob;

blob read_file(const char *path);

/* These truncate the file and write into it. */
void write_file(const char *path, blob contents);
void write_text(const char *path, const char *text);

bool same_bytes(blob a, blob b);

#endif
