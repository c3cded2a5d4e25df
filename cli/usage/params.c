#include "usage/params.h"

#include <json-c/json_object.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "usage/number.h"

static json_object *value_of(const char *text) {
    double number;
    if (parse_real(text, &number))
        return json_object_new_double(number);
    if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0)
        return json_object_new_boolean(*text == 't');
    return json_object_new_string(text);
}

char *params_to_json(const char *const *settings, size_t count) {
    json_object *params = json_object_new_object();
    bool made = params != NULL;
    for (size_t i = 0; made && i < count; i++) {
        char *name = strndup(settings[i], strcspn(settings[i], "="));
        json_object *value = name ? value_of(settings[i] + strlen(name) + 1) : NULL;
        made = value && json_object_object_add(params, name, value) == 0;
        free(name);
    }
    const char *text = made ? json_object_to_json_string_ext(params, JSON_C_TO_STRING_PLAIN) : NULL;
    char *copy = text ? strdup(text) : NULL;
    json_object_put(params);
    return copy;
}
