#include "io/json.h"

#include <json-c/json_tokener.h>
#include <limits.h>
#include <stdlib.h>

#include "message.h"

/* One serves all calls, since making it costs more than parsing a number. */
static json_tokener *tokener;

json_object *json_parse(span *text) {
    if (!tokener && !(tokener = json_tokener_new_ex(JSON_DEEPEST))) {
        say("out of memory");
        exit(EXIT_FAILURE);
    }
    json_tokener_reset(tokener);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_ALLOW_TRAILING_CHARS);
    json_object *value = json_tokener_parse_ex(
        tokener, text->at, text->length < INT_MAX ? (int)text->length : INT_MAX);
    if (value || (json_tokener_get_error(tokener) == json_tokener_success && *text->at == 'n'))
        *text = span_between(text->at + json_tokener_get_parse_end(tokener), span_end(*text));
    return value;
}

json_object *json_member(json_object *object, const char *name) {
    return json_object_object_get(object, name);
}

size_t json_length(json_object *array) {
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

const char *json_text(json_object *value) {
    const char *text = !value || json_object_is_type(value, json_type_string)
                           ? json_object_get_string(value)
                           : json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);
    return text ? text : "";
}

size_t json_unquote(span string, char *text) {
    json_object *value = json_parse(&string);
    const size_t length = (size_t)json_object_get_string_len(value);
    memcpy(text, json_text(value), length);
    json_object_put(value);
    return length;
}

/* ---- Streams --------------------------------------------------------------------------------- */

json_stream json_open(span text) {
    return (json_stream){.rest = text};
}

static bool refuse(json_stream *stream, const char *problem) {
    stream->problem = stream->rest.length == 0 ? "the JSON is cut short" : problem;
    return false;
}

static bool is_space(char byte) {
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

static void advance(json_stream *stream, size_t count) {
    stream->rest = (span){stream->rest.at + count, stream->rest.length - count};
}

/* Moves past white space, and gives the next byte, or 0 at the end. */
static char peek(json_stream *stream) {
    while (stream->rest.length > 0 && is_space(*stream->rest.at))
        advance(stream, 1);
    return (char)(stream->rest.length > 0 ? *stream->rest.at : '\0');
}

static bool take(json_stream *stream, char wanted) {
    const bool found = peek(stream) == wanted;
    advance(stream, found);
    return found;
}

static bool take_scalar(json_stream *stream, json_type *type, span *text) {
    const char *start = stream->rest.at;
    json_object *value = json_parse(&stream->rest);
    *type = json_object_get_type(value);
    json_object_put(value);
    *text = span_between(start, stream->rest.at);
    while (text->length > 0 && is_space(span_end(*text)[-1]))
        text->length--;
    if (text->length > 0)
        return true;
    const enum json_tokener_error error = json_tokener_get_error(tokener);
    if (error == json_tokener_continue)
        advance(stream, stream->rest.length);
    return refuse(stream, error == json_tokener_error_parse_string
                              ? "a string holds an unknown escape"
                              : "a JSON value should be here");
}

/* Moves to where the next value of the open array or object starts, if there is one. */
static bool find_element(json_stream *stream, json_item *item) {
    const char closer = stream->closers[stream->depth - 1];
    const bool first = stream->just_opened;
    stream->just_opened = false;
    if (take(stream, closer)) {
        stream->depth--;
        return false;
    }
    if (!first && !take(stream, ','))
        return refuse(stream, "a comma or a closing bracket should be here");
    if (peek(stream) == closer)
        return refuse(stream, "JSON allows no comma before a closing bracket");
    if (closer == ']')
        return true;
    if (peek(stream) != '"')
        return refuse(stream, "a name in double quotes should be here");
    return take_scalar(stream, &item->type, &item->key) &&
           (take(stream, ':') || refuse(stream, "a colon should follow the name"));
}

bool json_next(json_stream *stream, json_item *item) {
    item->key = (span){stream->rest.at, 0};
    if (stream->problem || (stream->depth > 0 && !find_element(stream, item)))
        return false;
    const char first = peek(stream);
    if (stream->depth == 0 && stream->rest.length == 0)
        return false;
    if (first != '[' && first != '{')
        return take_scalar(stream, &item->type, &item->text);

    _Static_assert(JSON_DEEPEST == 128, "the message names the limit");
    if (stream->depth == JSON_DEEPEST)
        return refuse(stream, "the JSON is nested deeper than the limit of 128");
    item->type = first == '[' ? json_type_array : json_type_object;
    item->text = (span){stream->rest.at, 1};
    stream->closers[stream->depth++] = first == '[' ? ']' : '}';
    stream->just_opened = true;
    advance(stream, 1);
    return true;
}

bool json_finish(json_stream *stream, json_item *item) {
    if (json_is_container(item)) {
        json_item inner;
        for (const int depth = stream->depth; stream->depth >= depth && !stream->problem;)
            json_next(stream, &inner);
        item->text = span_between(item->text.at, stream->rest.at);
    }
    return !stream->problem;
}
