#include "support/check.h"

#include <stdlib.h>
#include <string.h>

_Noreturn void check_failed(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n");
    _fail(file, line);
    abort();
}

void check_near(double actual, double expected, double tolerance, const char *file, int line) {
    if (actual == expected || fabs(actual - expected) <= tolerance ||
        (isnan(actual) && isnan(expected)))
        return;
    check_failed(file, line, "expected %.17g (within %g), got %.17g", expected, tolerance, actual);
}

void check_contains(const char *text, const char *fragment, const char *file, int line) {
    if (!text || !strstr(text, fragment))
        check_failed(file, line, "expected \"%s\" in \"%s\"", fragment, text ? text : "(NULL)");
}

void *zeroed(size_t count, size_t size) {
    void *array = calloc(count ? count : 1, size);
    if (!array)
        abort();
    return array;
}

double unevenness(const size_t *counts, size_t cells) {
    double expected = 0;
    for (size_t cell = 0; cell < cells; cell++)
        expected += (double)counts[cell];
    expected /= (double)cells;
    double chi_square = 0;
    for (size_t cell = 0; cell < cells; cell++)
        chi_square += pow((double)counts[cell] - expected, 2) / expected;

    /* Wilson and Hilferty: the cube root of a chi-square is close to normal. */
    const double freedom = (double)cells - 1;
    const double variance = 2 / (9 * freedom);
    return (cbrt(chi_square / freedom) - (1 - variance)) / sqrt(variance);
}
