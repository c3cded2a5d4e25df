/* The values in an event, whose members may be absent or of any type. */
#ifndef CLI_REPORT_LOG_EVENT_H
#define CLI_REPORT_LOG_EVENT_H

#include <json-c/json_object_iterator.h>

#include "io/json.h"

/* NaN unless it is a number that can be drawn. */
double value_number(json_object *value);

double member_number(json_object *object, const char *name);
const char *member_text(json_object *object, const char *name);

/* Steps through an object's members: for (member each = members_of(x); member_next(&each);) */
typedef struct member {
    const char *name;
    json_object *value;
    size_t number; /* from 1 */
    struct json_object_iterator next, end;
} member;

/* What is no object has none. */
member members_of(json_object *object);
bool member_next(member *each);

#endif
