#include "io/json.h"

#include "io/json_reader.h"

char *json_member(span object, const char *name) {
    json_value member;
    if (!json_find(object, name, &member) || member.type == JSON_NULL)
        return strdup("");
    char *text = strndup(member.text.at, member.text.length);
    if (text && member.type == JSON_STRING)
        text[json_unquote(member.text, text)] = '\0';
    return text;
}
