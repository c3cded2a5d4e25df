#include "report/log/record.h"

#include <math.h>
#include <stdlib.h>

/* Beyond this, the distance between two values could overflow. */
static const double LARGEST = 1e300;

bool members_next(json_reader *members, json_value *member) {
    return members->depth > 0 && json_next(members, member) && json_finish(members, member);
}

json_reader members_of(json_value container) {
    json_reader reader = json_open(container.text);
    if (container.type == JSON_ARRAY || container.type == JSON_OBJECT)
        json_next(&reader, &container);
    return reader;
}

bool record_read(record *self, span text) {
    self->count = 0;
    self->text = span_of("");
    if (!span_starts(text, "{"))
        return false;
    json_reader reader = members_of((json_value){.type = JSON_OBJECT, .text = text});
    size_t count = 0;
    for (json_value member; members_next(&reader, &member);)
        if (count < RECORD_MEMBERS)
            self->members[count++] = member;
    if (reader.problem)
        return false;
    self->count = count;
    self->text = span_between(text.at, reader.at);
    return true;
}

static bool is_quoted(span text, const char *word) {
    const size_t length = strlen(word);
    return text.length == length + 2 && *text.at == '"' && memcmp(text.at + 1, word, length) == 0;
}

static json_value absent(void) {
    return (json_value){.type = JSON_NULL, .text = span_of("null")};
}

json_value record_get(const record *self, const char *name) {
    for (size_t i = 0; i < self->count; i++)
        if (is_quoted(self->members[i].key, name))
            return self->members[i];
    return absent();
}

json_value member_of(span object, const char *name) {
    json_value member;
    return span_starts(object, "{") && json_find(object, name, &member) ? member : absent();
}

double value_number(json_value value) {
    char digits[64] = {0};
    if (value.type != JSON_NUMBER || value.text.length >= sizeof digits)
        return NAN;
    const double number = strtod(memcpy(digits, value.text.at, value.text.length), NULL);
    return fabs(number) <= LARGEST ? number : NAN;
}

phrase value_phrase(json_value value) {
    const size_t shown = value.text.length < sizeof(phrase) ? value.text.length : sizeof(phrase);
    char *plain = value.type == JSON_STRING ? malloc(value.text.length) : NULL;
    if (!plain)
        return phrase_of("%.*s", value.type == JSON_NULL ? 0 : (int)shown, value.text.at);
    plain[json_unquote(value.text, plain)] = '\0';
    const phrase made = phrase_of("%s", plain);
    free(plain);
    return made;
}

phrase value_key(json_value member) {
    return value_phrase((json_value){.type = JSON_STRING, .text = member.key});
}

double record_number(const record *self, const char *name) {
    return value_number(record_get(self, name));
}

phrase record_phrase(const record *self, const char *name) {
    return value_phrase(record_get(self, name));
}
