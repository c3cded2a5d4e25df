/* How a command declares a flag, and the types of value that flags take. */
#ifndef CLI_USAGE_FLAG_H
#define CLI_USAGE_FLAG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "io/paths.h"

/* Strict decimal numbers: the whole text, with no spaces, hexadecimal, "nan" or overflow. */
bool parse_integer(const char *text, int64_t *value);
bool parse_real(const char *text, double *value);

typedef struct word_list {
    const char **items;
    size_t count;
} word_list;

/* A command that needs another type defines it in its own file. */
typedef struct flag_type {
    const char *expected; /* ends the message "--flag takes ..." */
    bool (*parse)(const char *text, void *field);
    const char *const *choices; /* without `parse`: the field is an int, the index of the word */
    bool repeats;               /* the field is a word_list, and `parse` only checks */
} flag_type;

extern const flag_type switch_type;   /* bool */
extern const flag_type text_type;     /* const char *, not empty */
extern const flag_type path_type;     /* const char * */
extern const flag_type settings_type; /* word_list of NAME=VALUE */
extern const flag_type real_type;     /* double */
extern const flag_type int32_type;
extern const flag_type int64_type;
extern const flag_type ordinal_type; /* int64_t from 1 */
extern const flag_type uint64_type;
extern const flag_type bytes_type; /* int64_t, such as 512M */

/* A table of flags is in the order of the help, and ends with a row of zeros. */
typedef struct flag {
    const char *name;
    const char *placeholder;
    const flag_type *type;
    const char *help;
    size_t offset; /* this and the next are set by OWN or SHARED */
    bool shared;
    path_use use; /* of the file that it names, if any */
    const char *alias;
    const struct flag *table; /* alone in a row: the row stands for that table's rows */
} flag;

/* Where the value goes: to a member of the command's own struct. */
#define OWN(type, member) .offset = offsetof(type, member)

/* Stores a value in a flag's field. If it is malformed, says so and returns false. */
bool flag_store(const flag *spec, const char *text, void *field);

#endif
