#include "io/json.h"

#include <stdlib.h>
#include <string.h>

static const char *skip_string(const char *at) {
    for (at++; *at != '"'; at++)
        at += *at == '\\';
    return at + 1;
}

static const char *skip_value(const char *at) {
    for (int depth = 0; depth > 0 || !strchr(",}]", *at);) {
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        at = *at == '"' ? skip_string(at) : at + 1;
    }
    return at;
}

static const char *find_member(const char *object, const char *name) {
    for (const char *at = object; *at != '}' && at[1] == '"';) {
        const char *value = skip_string(at + 1) + 1;
        const size_t name_length = (size_t)(value - at) - strlen("{\"\":");
        if (name_length == strlen(name) && memcmp(at + 2, name, name_length) == 0)
            return value;
        at = skip_value(value);
    }
    return NULL;
}

/* The engine escapes quotes, backslashes and ASCII controls, and marks a stray byte as U+FFFD. */
static void unescape(char *text) {
    char *out = text;
    for (const char *at = text + 1; *at != '"'; at++) {
        if (*at != '\\' || *++at != 'u') {
            *out++ = *at;
            continue;
        }
        const long code = strtol((char[]){at[1], at[2], at[3], at[4], '\0'}, NULL, 16);
        at += 4;
        if (code < 0x80)
            *out++ = (char)code;
        else
            out = mempcpy(out, "\xef\xbf\xbd", 3);
    }
    *out = '\0';
}

char *json_member(const char *object, const char *name) {
    const char *value = find_member(object, name);
    if (!value || *value == 'n')
        return strdup("");
    char *text = strndup(value, (size_t)(skip_value(value) - value));
    if (text && *text == '"')
        unescape(text);
    return text;
}

const char *json_next_object(const char *at) {
    if (*at == '{')
        at = skip_value(at);
    return (*at == '[' || *at == ',') && at[1] == '{' ? at + 1 : NULL;
}
