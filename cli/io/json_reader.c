#include "io/json_reader.h"

#include <ctype.h>
#include <stdlib.h>

static const char escape_letters[] = "\"\\/bfnrt";
static const char escape_meanings[] = "\"\\/\b\f\n\r\t";

json_reader json_open(span text) {
    return (json_reader){.at = text.at, .end = span_end(text)};
}

static bool refuse(json_reader *reader, const char *problem) {
    reader->problem = reader->at == reader->end ? "the JSON is cut short" : problem;
    return false;
}

/* The next byte, or 0 at the end. */
static char peek(const json_reader *reader) {
    return (char)(reader->at < reader->end ? *reader->at : '\0');
}

static bool take(json_reader *reader, char wanted) {
    const bool found = peek(reader) == wanted;
    reader->at += found;
    return found;
}

static bool take_word(json_reader *reader, const char *word) {
    const bool found = span_starts(span_between(reader->at, reader->end), word);
    reader->at += found ? strlen(word) : 0;
    return found;
}

static void skip_spaces(json_reader *reader) {
    for (char next; (next = peek(reader)) == ' ' || next == '\n' || next == '\r' || next == '\t';)
        reader->at++;
}

static bool take_digits(json_reader *reader) {
    const char *start = reader->at;
    while (peek(reader) >= '0' && peek(reader) <= '9')
        reader->at++;
    return reader->at > start;
}

static bool take_number(json_reader *reader) {
    take(reader, '-');
    if (!take(reader, '0') && !take_digits(reader))
        return take_word(reader, "NaN") || take_word(reader, "Infinity");
    if (take(reader, '.') && !take_digits(reader))
        return false;
    if (!take(reader, 'e') && !take(reader, 'E'))
        return true;
    if (!take(reader, '+'))
        take(reader, '-');
    return take_digits(reader);
}

static bool take_escape(json_reader *reader) {
    if (take(reader, 'u')) {
        for (int digit = 0; digit < 4; digit++, reader->at++)
            if (!isxdigit((unsigned char)peek(reader)))
                return false;
        return true;
    }
    return peek(reader) && strchr(escape_letters, peek(reader)) && take(reader, peek(reader));
}

static bool take_string(json_reader *reader) {
    for (reader->at++; !take(reader, '"');) {
        if ((unsigned char)peek(reader) < ' ')
            return refuse(reader, "a string holds a line end or another control code");
        if (*reader->at++ == '\\' && !take_escape(reader))
            return refuse(reader, "a string holds an unknown escape");
    }
    return true;
}

static bool take_scalar(json_reader *reader, json_type *type) {
    bool taken;
    switch (peek(reader)) {
    case '"':
        *type = JSON_STRING;
        return take_string(reader);
    case 'n':
        *type = JSON_NULL;
        taken = take_word(reader, "null");
        break;
    case 't':
    case 'f':
        *type = JSON_BOOLEAN;
        taken = take_word(reader, "true") || take_word(reader, "false");
        break;
    default:
        *type = JSON_NUMBER;
        taken = take_number(reader);
    }
    return (taken && strchr(",]} \n\r\t", peek(reader))) ||
           refuse(reader, "a JSON value should be here");
}

static bool take_key(json_reader *reader, span *key) {
    const char *start = reader->at;
    if (peek(reader) != '"')
        return refuse(reader, "a name in double quotes should be here");
    if (!take_string(reader))
        return false;
    *key = span_between(start, reader->at);
    skip_spaces(reader);
    if (!take(reader, ':'))
        return refuse(reader, "a colon should follow the name");
    skip_spaces(reader);
    return true;
}

/* Moves to where the next value of the open array or object starts, if there is one. */
static bool find_element(json_reader *reader, span *key) {
    const char closer = reader->closers[reader->depth - 1];
    const bool first = reader->just_opened;
    reader->just_opened = false;
    if (take(reader, closer)) {
        reader->depth--;
        return false;
    }
    if (!first && !take(reader, ','))
        return refuse(reader, "a comma or a closing bracket should be here");
    skip_spaces(reader);
    if (peek(reader) == closer)
        return refuse(reader, "JSON allows no comma before a closing bracket");
    return closer == ']' || take_key(reader, key);
}

bool json_next(json_reader *reader, json_value *value) {
    if (reader->problem)
        return false;
    skip_spaces(reader);
    value->key = (span){reader->at, 0};
    if (reader->depth == 0 ? reader->at == reader->end : !find_element(reader, &value->key))
        return false;

    const char *start = reader->at;
    const bool array = peek(reader) == '[';
    if (array || peek(reader) == '{') {
        _Static_assert(JSON_DEEPEST == 128, "the message names the limit");
        if (reader->depth == JSON_DEEPEST)
            return refuse(reader, "the JSON is nested deeper than the limit of 128");
        value->type = array ? JSON_ARRAY : JSON_OBJECT;
        reader->closers[reader->depth++] = array ? ']' : '}';
        reader->just_opened = true;
        reader->at++;
    } else if (!take_scalar(reader, &value->type)) {
        return false;
    }
    value->text = span_between(start, reader->at);
    return true;
}

bool json_finish(json_reader *reader, json_value *value) {
    if (value->type == JSON_ARRAY || value->type == JSON_OBJECT) {
        json_value inner;
        for (const int depth = reader->depth; reader->depth >= depth && !reader->problem;)
            json_next(reader, &inner);
        value->text = span_between(value->text.at, reader->at);
    }
    return !reader->problem;
}

bool json_find(span object, const char *name, json_value *member) {
    json_reader reader = json_open(object);
    if (!json_next(&reader, member) || member->type != JSON_OBJECT)
        return false;
    while (json_next(&reader, member) && json_finish(&reader, member))
        if (span_equals((span){member->key.at + 1, member->key.length - 2}, span_of(name)))
            return true;
    return false;
}

/* ---- Strings --------------------------------------------------------------------------------- */

static uint32_t code_unit(const char *escape) {
    return (uint32_t)strtoul((char[]){escape[2], escape[3], escape[4], escape[5], '\0'}, NULL, 16);
}

/* Reads one \uXXXX, or two that are a surrogate pair. */
static uint32_t take_code_point(const char **at) {
    const uint32_t high = code_unit(*at);
    *at += 6;
    if (high >> 11 != 0xd800 >> 11)
        return high;
    const uint32_t low = (*at)[0] == '\\' && (*at)[1] == 'u' ? code_unit(*at) : 0;
    if (high >= 0xdc00 || low >> 10 != 0xdc00 >> 10)
        return 0xfffd;
    *at += 6;
    return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

static char *put_utf8(char *text, uint32_t code) {
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *text++ = (char)(leads[more] | code >> 6 * more);
    while (more-- > 0)
        *text++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return text;
}

size_t json_unquote(span string, char *text) {
    char *out = text;
    for (const char *at = string.at + 1; *at != '"';) {
        if (*at != '\\') {
            *out++ = *at++;
        } else if (at[1] == 'u') {
            out = put_utf8(out, take_code_point(&at));
        } else {
            *out++ = escape_meanings[strchr(escape_letters, at[1]) - escape_letters];
            at += 2;
        }
    }
    return (size_t)(out - text);
}
