/* The arithmetic of exp, log and pow, without their special cases. It has no branch, so that a loop
 * over it is vectorised, and gives the same bits either way. */
#ifndef BH_COLUMN_SERIES_H
#define BH_COLUMN_SERIES_H

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#if FLT_EVAL_METHOD != 0
#error "plans are reproducible only where each operation rounds to its own type"
#endif

/* A call would keep a loop from being vectorised. */
#define SERIES static inline __attribute__((always_inline))

/* The head is short enough for its product with any binary exponent to be exact. */
#define LN2_HEAD 0x1.62e42feep-1
#define LN2_TAIL 0x1.a39ef35793c76p-33
#define LOG2_E 0x1.71547652b82fep+0

enum {
    MANTISSA_BITS = 52,
    EXPONENT_BIAS = 1023
};

/* The unevaluated sum of two doubles, which carries about 106 bits (Dekker, "A Floating-Point
 * Technique for Extending the Available Precision", 1971). */
typedef struct pair {
    double head;
    double tail;
} pair;

/* `a` is a multiple of b's last place, as it is if it is the larger, or 0. */
SERIES pair exact_sum(double a, double b) {
    const double sum = a + b;
    return (pair){sum, b - (sum - a)};
}

SERIES pair split_double(double a) {
    const double spread = a * (0x1p27 + 1);
    const double head = spread - (spread - a);
    return (pair){head, a - head};
}

/* Both ways are exact, so they agree. */
SERIES pair exact_product(double a, double b) {
    const double product = a * b;
#ifdef FP_FAST_FMA
    return (pair){product, fma(a, b, -product)};
#else
    const pair x = split_double(a);
    const pair y = split_double(b);
    const double error = (x.head * y.head - product) + x.head * y.tail + x.tail * y.head;
    return (pair){product, error + x.tail * y.tail};
#endif
}

/* `a` is 0, or at least twice as large. */
SERIES pair add(pair a, pair b) {
    const pair sum = exact_sum(a.head, b.head);
    return exact_sum(sum.head, sum.tail + (a.tail + b.tail));
}

SERIES pair multiply(pair a, pair b) {
    const pair product = exact_product(a.head, b.head);
    return exact_sum(product.head, product.tail + (a.head * b.tail + a.tail * b.head));
}

SERIES pair divide(double a, pair b) {
    const double quotient = a / b.head;
    const pair back = exact_product(quotient, b.head);
    return exact_sum(quotient, ((a - back.head) - back.tail - quotient * b.tail) / b.head);
}

SERIES uint64_t bits_of_double(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

SERIES double double_of_bits(uint64_t bits) {
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* Adding 2^52 to a whole number leaves that number in the low bits. */
SERIES double power_of_two(double exponent) {
    return double_of_bits(bits_of_double(exponent + (0x1p52 + EXPONENT_BIAS)) << MANTISSA_BITS);
}

typedef struct factored {
    double mantissa; /* from sqrt(1/2) to sqrt(2) */
    int exponent;
} factored;

/* x is positive, finite and not subnormal. */
SERIES factored factor_normal(double x) {
    const uint64_t bits = bits_of_double(x);
    /* This carries into the exponent just when the mantissa is sqrt(2) or more. */
    const uint64_t carry = (UINT64_C(1) << MANTISSA_BITS) - UINT64_C(0x6a09e667f3bcd);
    const int exponent = (int)((bits + carry) >> MANTISSA_BITS) - EXPONENT_BIAS;
    return (factored){double_of_bits(bits - ((uint64_t)exponent << MANTISSA_BITS)), exponent};
}

/* The odd and the even terms make two chains that the processor can overlap. */
enum {
    SERIES_TERMS = 12
};

SERIES double series(const double terms[SERIES_TERMS], double x) {
    const double square = x * x;
    double even = terms[SERIES_TERMS - 2];
    double odd = terms[SERIES_TERMS - 1];
#pragma GCC unroll 8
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

/* e^x = 2^n * e^r, where |r| is at most log(2) / 2. This gives n, and the next e^r. */
SERIES double nearest_power(double x) {
    return (x * LOG2_E + 0x1.8p52) - 0x1.8p52; /* rounds to a whole number */
}

SERIES double exp_over_power(pair x, double n) {
    const pair r = exact_sum(x.head - n * LN2_HEAD, x.tail - n * LN2_TAIL);
    const pair linear = exact_sum(1, r.head);
    const double rest = r.head * r.head * series(EXP_TERMS, r.head) + r.tail * linear.head;
    return linear.head + (linear.tail + rest);
}

SERIES double log_of_parts(factored parts) {
    const double f = parts.mantissa - 1;
    const double s = f / (2 + f);
    /* 2s = f - f^2/2 + s f^2/2, which keeps the rounding of s away from the leading terms. */
    const double half_square = 0.5 * f * f;
    const double rest = s * (half_square + s * s * series(LOG_TERMS, s * s));
    const pair lead = exact_sum(parts.exponent * LN2_HEAD, f);
    return lead.head + ((lead.tail + parts.exponent * LN2_TAIL + rest) - half_square);
}

/* pow magnifies the error of its logarithm up to 750 times, so this one has a dozen more bits. */
SERIES pair precise_log(factored parts) {
    const pair s = divide(parts.mantissa - 1, exact_sum(1, parts.mantissa));
    const pair square = multiply(s, s);
    const pair two_thirds = {LOG_TERMS[0], 0x1p-53 / 3};
    const pair sum = add(two_thirds, (pair){square.head * series(LOG_TERMS + 1, square.head), 0});
    const pair of_mantissa = multiply(s, add((pair){2, 0}, multiply(square, sum)));
    return add(exact_sum(parts.exponent * LN2_HEAD, parts.exponent * LN2_TAIL), of_mantissa);
}

#endif
