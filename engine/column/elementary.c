#include "column/elementary.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if FLT_EVAL_METHOD != 0
#error "plans are reproducible only where each operation rounds to its own type"
#endif

/* The head is short enough for its product with any binary exponent to be exact. */
#define LN2_HEAD 0x1.62e42feep-1
#define LN2_TAIL 0x1.a39ef35793c76p-33
#define LOG2_E 0x1.71547652b82fep+0

enum {
    MANTISSA_BITS = 52,
    EXPONENT_BIAS = 1023,
    EXPONENT_LIMIT = 1100, /* 2 to this power overflows, and its reciprocal rounds to 0 */
    EXP_LIMIT = 750        /* likewise for e */
};

/* The unevaluated sum of two doubles, which carries about 106 bits (Dekker, "A Floating-Point
 * Technique for Extending the Available Precision", 1971). */
typedef struct pair {
    double head;
    double tail;
} pair;

static pair exact_sum(double a, double b) {
    const double sum = a + b;
    const double from_b = sum - a;
    return (pair){sum, (a - (sum - from_b)) + (b - from_b)};
}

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

static double power_of_two(int exponent) {
    const uint64_t bits = (uint64_t)(exponent + EXPONENT_BIAS) << MANTISSA_BITS;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* x * 2^exponent for an x near 1. Only the second product can round. */
static double scale(double x, int exponent) {
    if (exponent > EXPONENT_LIMIT)
        return INFINITY;
    if (exponent < -EXPONENT_LIMIT)
        return 0;
    return x * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2);
}

typedef struct factored {
    double mantissa; /* from sqrt(1/2) to sqrt(2) */
    int exponent;
} factored;

/* x is positive and finite. */
static factored factor(double x) {
    const int lift = x < DBL_MIN ? MANTISSA_BITS : 0;
    x *= power_of_two(lift);
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    /* This carries into the exponent just when the mantissa is sqrt(2) or more. */
    const uint64_t carry = (UINT64_C(1) << MANTISSA_BITS) - UINT64_C(0x6a09e667f3bcd);
    const int exponent = (int)((bits + carry) >> MANTISSA_BITS) - EXPONENT_BIAS;
    bits -= (uint64_t)exponent << MANTISSA_BITS;
    memcpy(&x, &bits, sizeof x);
    return (factored){x, exponent - lift};
}

/* The odd and the even terms make two chains that the processor can overlap. */
enum {
    SERIES_TERMS = 12
};

static double series(const double terms[SERIES_TERMS], double x) {
    const double square = x * x;
    double even = terms[SERIES_TERMS - 2];
    double odd = terms[SERIES_TERMS - 1];
    for (int i = SERIES_TERMS - 4; i >= 0; i -= 2) {
        even = even * square + terms[i];
        odd = odd * square + terms[i + 1];
    }
    return even + odd * x;
}

/* e^r = 1 + r + r^2 * series(r) */
static const double EXP_TERMS[SERIES_TERMS] = {
    1.0 / 2,     1.0 / 6,      1.0 / 24,      1.0 / 120,      1.0 / 720,       1.0 / 5040,
    1.0 / 40320, 1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800,
};

/* log((1 + s) / (1 - s)) = 2s + s^3 * series(s^2). One term is spare, for those who start at the
 * second. */
static const double LOG_TERMS[SERIES_TERMS + 1] = {
    2.0 / 3,  2.0 / 5,  2.0 / 7,  2.0 / 9,  2.0 / 11, 2.0 / 13, 2.0 / 15,
    2.0 / 17, 2.0 / 19, 2.0 / 21, 2.0 / 23, 2.0 / 25, 2.0 / 27,
};

/* e^x = 2^n * e^r, where |r| is at most log(2) / 2. */
static double exp_of_pair(pair x) {
    const double n = (x.head * LOG2_E + 0x1.8p52) - 0x1.8p52; /* rounds to a whole number */
    const pair r = exact_sum(x.head - n * LN2_HEAD, x.tail - n * LN2_TAIL);
    const pair linear = exact_sum(1, r.head);
    const double rest = r.head * r.head * series(EXP_TERMS, r.head) + r.tail * linear.head;
    return scale(linear.head + (linear.tail + rest), (int)n);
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
    const factored parts = factor(x);
    const double f = parts.mantissa - 1;
    const double s = f / (2 + f);
    /* 2s = f - f^2/2 + s f^2/2, which keeps the rounding of s away from the leading terms. */
    const double half_square = 0.5 * f * f;
    const double rest = s * (half_square + s * s * series(LOG_TERMS, s * s));
    const pair lead = exact_sum(parts.exponent * LN2_HEAD, f);
    return lead.head + ((lead.tail + parts.exponent * LN2_TAIL + rest) - half_square);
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
