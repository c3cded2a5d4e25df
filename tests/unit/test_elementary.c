#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/hash.h"
#include "base/random.h"
#include "column/elementary.h"

enum {
    TRIALS = 100000
};

static double between(bh_key key, uint64_t index, double low, double high) {
    return low + (high - low) * bh_random_unit(key, index);
}

/* Positive, with any exponent up to `reach` either way. */
static double any_magnitude(bh_key key, uint64_t index, int reach) {
    const int exponent = (int)bh_random_below(key + 1, index, 2 * (uint64_t)reach) - reach;
    return ldexp(between(key, index, 1, 2), exponent);
}

static void assert_same(double got, double want, double x, double y) {
    if (isnan(want) ? !isnan(got) : got != want || !signbit(got) != !signbit(want))
        fail_msg("(%a, %a) gave %a, not %a", x, y, got, want);
}

static void assert_within_an_ulp(double got, long double want, double x, double y) {
    const double rounded = (double)want;
    if (rounded == 0 || !isfinite(rounded)) {
        assert_same(got, rounded, x, y);
        return;
    }
    const double ulp = fmax(ldexp(DBL_EPSILON, ilogb(rounded)), DBL_TRUE_MIN);
    if (!(fabsl(got - want) < ulp))
        fail_msg("(%a, %a) gave %a, not %La", x, y, got, want);
}

static void exp_is_within_an_ulp(void **state) {
    (void)state;
    for (uint64_t i = 0; i < TRIALS; i++) {
        const double inputs[] = {between(1, i, -760, 720), between(2, i, -2, 2),
                                 -any_magnitude(3, i, 70)};
        for (size_t j = 0; j < 3; j++)
            assert_within_an_ulp(bh_exp(inputs[j]), expl(inputs[j]), inputs[j], 0);
    }
}

static void log_is_within_an_ulp(void **state) {
    (void)state;
    for (uint64_t i = 0; i < TRIALS; i++) {
        const double inputs[] = {any_magnitude(1, i, 1024), between(3, i, 0.3, 3),
                                 between(4, i, 1 - 1e-9, 1 + 1e-9), between(5, i, 0, DBL_MIN)};
        for (size_t j = 0; j < 4; j++)
            assert_within_an_ulp(bh_log(inputs[j]), logl(inputs[j]), inputs[j], 0);
    }
}

static void check_pow(double base, double exponent) {
    assert_within_an_ulp(bh_pow(base, exponent), powl(base, exponent), base, exponent);
}

static void pow_is_within_two_ulps_at_the_ends_of_the_range(void **state) {
    (void)state;
    for (uint64_t i = 0; i < TRIALS; i++) {
        const double base = i % 2 ? between(1, i, 0.5, 2) : between(1, i, 1 - 1e-9, 1 + 1e-9);
        const double exponent = between(2, i, -705, 705) / log(base);
        const long double want = powl(base, exponent);
        assert_true(fabsl(bh_pow(base, exponent) - want) < ldexp(2 * DBL_EPSILON, ilogbl(want)));
    }
}

static void pow_is_otherwise_within_an_ulp(void **state) {
    (void)state;
    for (uint64_t i = 0; i < TRIALS; i++) {
        check_pow(between(1, i, 0, 20), between(2, i, -10, 10));
        check_pow(any_magnitude(3, i, 1024), between(5, i, -1.2, 1.2));
        check_pow(between(6, i, -3, 3), floor(between(7, i, -1100, 1100)));
    }
}

static void pow_is_exact_where_it_can_be(void **state) {
    (void)state;
    for (int base = -100; base <= 100; base++) {
        double power = 1;
        for (int exponent = 0; exponent < 60 && fabs(power) < 0x1p53; exponent++) {
            assert_same(bh_pow(base, exponent), power, base, exponent);
            assert_same(bh_pow(base, -exponent), 1 / power, base, -exponent);
            power *= base;
        }
    }
    for (int exponent = -1200; exponent <= 1200; exponent++)
        assert_same(bh_pow(2, exponent), ldexp(1, exponent), 2, exponent);
    for (uint64_t i = 0; i < 1000; i++) {
        const double x = any_magnitude(1, i, 1024);
        assert_same(bh_pow(x, 0.5), sqrt(x), x, 0.5);
        assert_same(bh_pow(x, 1), x, x, 1);
    }
}

static void special_values_behave_as_in_c(void **state) {
    (void)state;
    const double magnitudes[] = {0, DBL_TRUE_MIN, 0.5,    1,       2,        2.5,
                                 3, 0x1p53 - 1,   0x1p53, DBL_MAX, INFINITY, NAN};
    const size_t count = 2 * sizeof magnitudes / sizeof *magnitudes;
    for (size_t i = 0; i < count; i++) {
        const double x = i % 2 ? -magnitudes[i / 2] : magnitudes[i / 2];
        assert_within_an_ulp(bh_exp(x), expl(x), x, 0);
        assert_within_an_ulp(bh_log(x), logl(x), x, 0);
        for (size_t j = 0; j < count; j++) {
            const double y = j % 2 ? -magnitudes[j / 2] : magnitudes[j / 2];
            if (isnan(x) || isnan(y))
                assert_true(isnan(bh_pow(x, y)));
            else
                check_pow(x, y);
        }
    }
    assert_same(bh_exp(0), 1, 0, 0);
}

/* Plans rest on these bits. */
static void results_never_change(void **state) {
    (void)state;
    assert_same(bh_exp(1), 0x1.5bf0a8b145769p+1, 1, 0);
    assert_same(bh_log(10), 0x1.26bb1bbb55516p+1, 10, 0);
    uint64_t digest = 0;
    for (uint64_t i = 0; i < TRIALS; i++) {
        const double x = any_magnitude(1, i, 30);
        const double y = between(3, i, -30, 30);
        const double results[] = {bh_exp(y), bh_log(x), bh_pow(x, y), bh_pow(y, floor(y))};
        digest = bh_hash(digest, results, sizeof results);
    }
    assert_int_equal(digest, UINT64_C(0xb7674e0aa2b0a2e2));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exp_is_within_an_ulp),
        cmocka_unit_test(log_is_within_an_ulp),
        cmocka_unit_test(pow_is_within_two_ulps_at_the_ends_of_the_range),
        cmocka_unit_test(pow_is_otherwise_within_an_ulp),
        cmocka_unit_test(pow_is_exact_where_it_can_be),
        cmocka_unit_test(special_values_behave_as_in_c),
        cmocka_unit_test(results_never_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
