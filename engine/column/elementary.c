#include "column/elementary.h"

#include <math.h>
#include <stdbool.h>

#include "column/series.h"

enum {
    EXPONENT_LIMIT = 1100, /* 2 to this power overflows, and its reciprocal rounds to 0 */
    EXP_LIMIT = 750        /* likewise for e */
};

static pair halves(double a) {
    const double spread = a * (0x1p27 + 1);
    const double head = spread - (spread - a);
    return (pair){head, a - head};
}

static pair exact_product(double a, double b) {
    const pair x = halves(a);
    const pair y = halves(b);
    const double product = a * b;
    const double error = (x.head * y.head - product) + x.head * y.tail + x.tail * y.head;
    return (pair){product, error + x.tail * y.tail};
}

static pair add(pair a, pair b) {
    const pair sum = exact_sum(a.head, b.head);
    return exact_sum(sum.head, sum.tail + (a.tail + b.tail));
}

static pair multiply(pair a, pair b) {
    const pair product = exact_product(a.head, b.head);
    return exact_sum(product.head, product.tail + (a.head * b.tail + a.tail * b.head));
}

static pair divide(double a, pair b) {
    const double quotient = a / b.head;
    const pair back = exact_product(quotient, b.head);
    return exact_sum(quotient, ((a - back.head) - back.tail - quotient * b.tail) / b.head);
}

/* x * 2^exponent for an x near 1. Only the second product can round. */
static double scale(double x, int exponent) {
    if (exponent > EXPONENT_LIMIT)
        return INFINITY;
    if (exponent < -EXPONENT_LIMIT)
        return 0;
    return x * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2);
}

/* x is positive and finite. */
static factored factor(double x) {
    const int lift = x < DBL_MIN ? MANTISSA_BITS : 0;
    const factored parts = factor_normal(x * power_of_two(lift));
    return (factored){parts.mantissa, parts.exponent - lift};
}

static double exp_of_pair(pair x) {
    const double n = nearest_power(x.head);
    return scale(exp_over_power(x, n), (int)n);
}

double bh_exp(double x) {
    if (isnan(x))
        return x;
    if (fabs(x) > EXP_LIMIT)
        return x > 0 ? INFINITY : 0;
    return exp_of_pair((pair){x, 0});
}

double bh_log(double x) {
    if (x == 0)
        return -INFINITY;
    if (x < 0)
        return NAN;
    if (!isfinite(x))
        return x;
    return log_of_parts(factor(x));
}

/* pow magnifies the error of its logarithm up to 750 times, so this one has a dozen more bits. */
static pair precise_log(double x) {
    const factored parts = factor(x);
    const pair s = divide(parts.mantissa - 1, exact_sum(parts.mantissa, 1));
    const pair square = multiply(s, s);
    const pair two_thirds = {LOG_TERMS[0], 0x1p-53 / 3};
    const pair sum = add(two_thirds, (pair){square.head * series(LOG_TERMS + 1, square.head), 0});
    const pair of_mantissa = multiply(s, add((pair){2, 0}, multiply(square, sum)));
    return add(exact_sum(parts.exponent * LN2_HEAD, parts.exponent * LN2_TAIL), of_mantissa);
}

/* By repeated squaring, which is exact whenever the result is a double. */
static double whole_power(double base, int exponent) {
    const factored parts = factor(base);
    pair square = {parts.mantissa, 0};
    pair power = {1, 0};
    for (int rest = exponent < 0 ? -exponent : exponent; rest > 0; rest /= 2) {
        if (rest % 2)
            power = multiply(power, square);
        if (rest > 1)
            square = multiply(square, square);
    }
    const factored result = factor(exponent < 0 ? divide(1, power).head : power.head);
    return scale(result.mantissa, result.exponent + parts.exponent * exponent);
}

static bool is_whole(double x) {
    return floor(x) == x;
}

/* The base is not negative, and the exponent is not 0. */
static double unsigned_power(double base, double exponent) {
    if (base == 1)
        return 1;
    const double beyond_range = (base > 1) == (exponent > 0) ? INFINITY : 0;
    if (base == 0 || isinf(base))
        return beyond_range;
    if (exponent == 0.5)
        return sqrt(base);
    if (fabs(exponent) <= EXPONENT_LIMIT && is_whole(exponent))
        return whole_power(base, (int)exponent);
    const pair logarithm = precise_log(base);
    if (fabs(logarithm.head * exponent) > EXP_LIMIT)
        return beyond_range;
    return exp_of_pair(multiply(logarithm, (pair){exponent, 0}));
}

double bh_pow(double base, double exponent) {
    if (isnan(base) || isnan(exponent))
        return NAN;
    if (exponent == 0)
        return 1;
    if (exponent == 2)
        return base * base;
    if (exponent == -1)
        return 1 / base;
    if (!signbit(base))
        return unsigned_power(base, exponent);
    if (!is_whole(exponent))
        return base == 0 || isinf(base) ? unsigned_power(-base, exponent) : NAN;
    const double magnitude = unsigned_power(-base, exponent);
    return is_whole(exponent / 2) ? magnitude : -magnitude;
}
