#include "io/decimal.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Writes scaled / 10^places. */
static char *fixed_point(char *text, uint64_t scaled, int places) {
    char digits[DECIMAL_MAX];
    char *first = digits + sizeof digits;
    for (int place = 0; scaled > 0 || place <= places; place++, scaled /= 10) {
        if (place == places && place > 0)
            *--first = '.';
        *--first = (char)('0' + scaled % 10);
    }
    const size_t length = (size_t)(digits + sizeof digits - first);
    memcpy(text, first, length);
    return text + length;
}

char *decimal_integer(char *text, uint64_t value) {
    return fixed_point(text, value, 0);
}

/* Adds decimal places until a whole number lies between the midpoints to the neighbouring floats.
 * From 1e-4 up that takes at most 12, and a 25-bit midpoint times 5^12 is exact in a double. */
static char *shortest_plain(char *text, float value) {
    double exact = (double)value;
    double low = (exact + (double)nextafterf(value, 0)) / 2;
    double high = (exact + (double)nextafterf(value, INFINITY)) / 2;
    for (int places = 0;; places++) {
        const double closest = rint(exact);
        if (low < closest && closest < high)
            return fixed_point(text, (uint64_t)closest, places);
        exact *= 10;
        low *= 10;
        high *= 10;
    }
}

static char *shortest_scientific(char *text, float value) {
    char attempt[DECIMAL_MAX];
    int length = 0;
    for (int places = 0; places < FLT_DECIMAL_DIG; places++) {
        length = snprintf(attempt, sizeof attempt, "%.*e", places, (double)value);
        if (strtof(attempt, NULL) == value)
            break;
    }
    memcpy(text, attempt, (size_t)length);
    return text + length;
}

char *decimal_float(char *text, float value) {
    const bool plain = value >= 1e-4F && value < 0x1p24F;
    return plain ? shortest_plain(text, value) : shortest_scientific(text, value);
}
