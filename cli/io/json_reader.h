/* Reads JSON, or JSON Lines, one value at a time. It allocates nothing, does not recurse, and
 * takes NaN and Infinity, as Python writes them, for numbers.
 *
 *     json_reader reader = json_open(text);
 *     json_value record, member;
 *     while (json_next(&reader, &record))           each line; opens the object
 *         while (json_next(&reader, &member))       each of its members
 *             json_finish(&reader, &member);        in case that is an array or an object
 *     if (reader.problem) ...
 */
#ifndef CLI_IO_JSON_READER_H
#define CLI_IO_JSON_READER_H

#include <stdint.h>

#include "io/span.h"

enum {
    JSON_DEEPEST = 128
};

typedef enum json_type {
    JSON_NULL,
    JSON_BOOLEAN,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT
} json_type;

/* Its spans are the text as it stands, with the quotes. */
typedef struct json_value {
    json_type type;
    span key;  /* empty outside an object */
    span text; /* of an array or object only the bracket, until json_finish */
} json_value;

/* A copy of it is a bookmark. */
typedef struct json_reader {
    const char *at;
    const char *end;
    const char *problem; /* NULL, or what is wrong at `at`; then every later call gives false */
    int depth;
    bool just_opened;
    char closers[JSON_DEEPEST];
} json_reader;

json_reader json_open(span text);

/* The next value of the innermost open array or object, or of the whole text. If that is an array
 * or object, it is now open. False at a problem, or at the end, which closes the innermost. */
bool json_next(json_reader *reader, json_value *value);

/* If the value just read is an array or object, checks and closes it, and sets its whole text. */
bool json_finish(json_reader *reader, json_value *value);

/* The first member of this name in the text of an object, finished. Escapes in keys are not
 * resolved. */
bool json_find(span object, const char *name, json_value *member);

/* Writes a string that json_next gave as UTF-8, without quotes and escapes, and returns its length,
 * which is below string.length. A lone surrogate becomes U+FFFD. */
size_t json_unquote(span string, char *text);

#endif
