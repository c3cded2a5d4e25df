/* A JSON object, such as an event, with its members at hand. It borrows the text. */
#ifndef CLI_REPORT_LOG_RECORD_H
#define CLI_REPORT_LOG_RECORD_H

#include "io/json_reader.h"
#include "report/phrase.h"

enum {
    RECORD_MEMBERS = 64 /* any more are ignored */
};

typedef struct record {
    span text;
    size_t count;
    json_value members[RECORD_MEMBERS];
} record;

/* Reads the object that `text` starts with. If there is none, *self is empty. */
bool record_read(record *self, span text);

/* A member that is absent is null. */
json_value record_get(const record *self, const char *name);

/* NaN unless the member is a number that can be drawn. */
double record_number(const record *self, const char *name);

phrase record_phrase(const record *self, const char *name);

/* As record_get, for one question to an object's text. */
json_value member_of(span object, const char *name);

/* Opens an array or object for members_next. Any other value has no members. */
json_reader members_of(json_value container);
bool members_next(json_reader *members, json_value *member);

double value_number(json_value value);

/* A string without its quotes, nothing for null, and anything else as it stands. */
phrase value_phrase(json_value value);
phrase value_key(json_value member);

#endif
