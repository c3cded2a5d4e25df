/* JSON and JSON Lines, by json-c, which takes NaN and Infinity as Python writes them.
 *
 * json_parse gives a whole value, such as an event. A table is too large for that, at about 1 KiB
 * a record, and its messages need lines, which json-c does not keep. So a stream steps through the
 * brackets and hands json-c one name or value at a time:
 *
 *     json_stream stream = json_open(text);
 *     json_item record, member;
 *     while (json_next(&stream, &record))           each line; opens the object
 *         while (json_next(&stream, &member))       each of its members
 *             json_finish(&stream, &member);        in case that is an array or an object
 *     if (stream.problem) ...
 */
#ifndef CLI_IO_JSON_H
#define CLI_IO_JSON_H

#include <json-c/json_object.h>

#include "io/span.h"

enum {
    JSON_DEEPEST = 128
};

/* The value that `text` starts with, for json_object_put. `text` moves past it, and past any white
 * space. NULL for null, and where there is no value; then `text` stays. */
json_object *json_parse(span *text);

/* NULL for null, for no such member, and for what is no object. */
json_object *json_member(json_object *object, const char *name);

/* 0 for what is no array. */
size_t json_length(json_object *array);

/* A string without its quotes, nothing for null, and anything else as JSON. `value` owns it. */
const char *json_text(json_object *value);

/* ---- Streams --------------------------------------------------------------------------------- */

/* Its spans are the text as it stands, with the quotes. */
typedef struct json_item {
    json_type type;
    span key;  /* empty outside an object */
    span text; /* of an array or object only the bracket, until json_finish */
} json_item;

/* A copy of it is a bookmark. */
typedef struct json_stream {
    span rest;
    const char *problem; /* NULL, or what is wrong where `rest` starts; then all calls give false */
    int depth;
    bool just_opened;
    char closers[JSON_DEEPEST];
} json_stream;

json_stream json_open(span text);

/* The next item of the innermost open array or object, or of the whole text. If that is an array
 * or object, it is now open. False at a problem, or at the end, which closes the innermost. */
bool json_next(json_stream *stream, json_item *item);

/* If the item just read is an array or object, checks and closes it, and sets its whole text. */
bool json_finish(json_stream *stream, json_item *item);

static inline bool json_is_container(const json_item *item) {
    return item->type == json_type_array || item->type == json_type_object;
}

/* Writes a string that a stream gave as UTF-8, and returns its length, which is below
 * string.length. */
size_t json_unquote(span string, char *text);

#endif
