/* cmocka, and the few checks that it lacks. */
#ifndef BH_TESTS_CHECK_H
#define BH_TESTS_CHECK_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))
#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* Doubles, which cmocka would round to float. NaN equals NaN here. */
#define assert_same(actual, expected) check_near(actual, expected, 0, __FILE__, __LINE__)
#define assert_near(actual, expected, tolerance) \
    check_near(actual, expected, tolerance, __FILE__, __LINE__)

#define assert_contains(text, fragment) check_contains(text, fragment, __FILE__, __LINE__)

void check_near(double actual, double expected, double tolerance, const char *file, int line);
void check_contains(const char *text, const char *fragment, const char *file, int line);

/* Fails the test with a message that points at the caller's line. */
_Noreturn void check_failed(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A zeroed array, never NULL. Free it with free. */
void *zeroed(size_t count, size_t size) __attribute__((returns_nonnull));

/* How many standard deviations Pearson's chi-square lies above what equally likely cells give. */
double unevenness(const size_t *counts, size_t cells);

#endif
