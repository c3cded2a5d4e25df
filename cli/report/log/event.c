#include "report/log/event.h"

#include <math.h>

/* Beyond this, the distance between two values could overflow. */
static const double LARGEST = 1e300;

double value_number(json_object *value) {
    const json_type type = json_object_get_type(value);
    const double number =
        type == json_type_double || type == json_type_int ? json_object_get_double(value) : NAN;
    return fabs(number) <= LARGEST ? number : NAN;
}

double member_number(json_object *object, const char *name) {
    return value_number(json_member(object, name));
}

const char *member_text(json_object *object, const char *name) {
    return json_text(json_member(object, name));
}

member members_of(json_object *object) {
    if (!json_object_is_type(object, json_type_object))
        return (member){0};
    return (member){.next = json_object_iter_begin(object), .end = json_object_iter_end(object)};
}

bool member_next(member *each) {
    if (json_object_iter_equal(&each->next, &each->end))
        return false;
    each->name = json_object_iter_peek_name(&each->next);
    each->value = json_object_iter_peek_value(&each->next);
    each->number++;
    json_object_iter_next(&each->next);
    return true;
}
