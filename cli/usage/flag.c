#include "usage/flag.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "message.h"

/* ---- Numbers --------------------------------------------------------------------------------- */

static bool is_made_of(const char *text, const char *characters) {
    return *text != '\0' && text[strspn(text, characters)] == '\0';
}

bool parse_integer(const char *text, int64_t *value) {
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return is_made_of(text, "+-0123456789") && *end == '\0' && errno == 0;
}

static bool parse_unsigned(const char *text, uint64_t *value) {
    char *end;
    errno = 0;
    *value = strtoull(text, &end, 10);
    return is_made_of(text, "+0123456789") && *end == '\0' && errno == 0;
}

bool parse_real(const char *text, double *value) {
    char *end;
    *value = strtod(text, &end);
    return is_made_of(text, "+-0123456789.eE") && *end == '\0' && isfinite(*value);
}

/* A whole number from 0, times 2^10, 2^20, 2^30 or 2^40 if K, M, G or T follows it. */
static bool parse_bytes(const char *text, int64_t *value) {
    static const char units[] = "KMGT";
    char *end;
    errno = 0;
    const int64_t number = strtoll(text, &end, 10);
    const char *unit = *end ? strchr(units, *end) : NULL;
    const int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (*text < '0' || *text > '9' || end[unit != NULL] != '\0' || errno != 0 ||
        number > INT64_MAX >> shift)
        return false;
    *value = number << shift;
    return true;
}

/* ---- Types ----------------------------------------------------------------------------------- */

static bool store_true(const char *text, void *field) {
    (void)text;
    *(bool *)field = true;
    return true;
}

static bool store_text(const char *text, void *field) {
    *(const char **)field = text;
    return *text != '\0';
}

static bool is_setting(const char *text, void *field) {
    (void)field;
    return *text != '=' && strchr(text, '=');
}

static bool store_real(const char *text, void *field) {
    return parse_real(text, field);
}

static bool store_int32(const char *text, void *field) {
    int64_t wide;
    if (!parse_integer(text, &wide) || wide < INT32_MIN || wide > INT32_MAX)
        return false;
    *(int32_t *)field = (int32_t)wide;
    return true;
}

static bool store_int64(const char *text, void *field) {
    return parse_integer(text, field);
}

static bool store_ordinal(const char *text, void *field) {
    return parse_integer(text, field) && *(int64_t *)field >= 1;
}

static bool store_uint64(const char *text, void *field) {
    return parse_unsigned(text, field);
}

static bool store_bytes(const char *text, void *field) {
    return parse_bytes(text, field);
}

const flag_type switch_type = {"no value", .parse = store_true};
const flag_type text_type = {"some text", .parse = store_text};
const flag_type path_type = {"a path", .parse = store_text};
const flag_type settings_type = {"NAME=VALUE", .parse = is_setting, .repeats = true};
const flag_type real_type = {"a number", .parse = store_real};
const flag_type int32_type = {"a whole number that fits 32 bits", .parse = store_int32};
const flag_type int64_type = {"a whole number", .parse = store_int64};
const flag_type ordinal_type = {"a whole number from 1", .parse = store_ordinal};
const flag_type uint64_type = {"a whole number from 0 to 2^64 - 1", .parse = store_uint64};
const flag_type bytes_type = {"a number of bytes, such as 65536, 512M or 2G", .parse = store_bytes};

static bool store_choice(const char *const *choices, const char *text, int *index) {
    for (*index = 0; choices[*index]; ++*index)
        if (strcmp(text, choices[*index]) == 0)
            return true;
    return false;
}

static bool append(word_list *list, const char *word) {
    const char **items =
        (const char **)reallocarray((void *)list->items, list->count + 1, sizeof *items);
    if (!items)
        return FAIL("out of memory");
    items[list->count++] = word;
    list->items = items;
    return true;
}

bool flag_store(const flag *spec, const char *text, void *field) {
    const flag_type *type = spec->type;
    if (!(type->parse ? type->parse(text, field) : store_choice(type->choices, text, field)))
        return FAIL("%s takes %s, not '%s'", spec->name, type->expected, text);
    return !type->repeats || append(field, text);
}
