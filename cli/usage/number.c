#include "usage/number.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_made_of(const char *text, const char *characters) {
    return *text != '\0' && text[strspn(text, characters)] == '\0';
}

bool parse_integer(const char *text, int64_t *value) {
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return is_made_of(text, "+-0123456789") && *end == '\0' && errno == 0;
}

bool parse_unsigned(const char *text, uint64_t *value) {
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

bool parse_bytes(const char *text, int64_t *value) {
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
