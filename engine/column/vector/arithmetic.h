/* The kernels that work out one block from others. */
#include "column/operations.h"
#include "column/series.h"
#include "column/vector/width.h"

static void broadcast(double value, double *values) {
    EACH(values[i] = value)
}

static void uniform(bh_key key, size_t first, double *values) {
    EACH(values[i] = bh_random_unit(key, first + i));
}

/* ---- exp, log and pow ------------------------------------------------------------------------ */

/* The ordinary forms have no branch, and give NaN for the few values that need one. */

INLINE double ordinary_exp_of_pair(pair x) {
    const double n = nearest_power(x.head);
    const double result = exp_over_power(x, n) * power_of_two(n);
    return fabs(x.head) <= 700 ? result : (double)NAN; /* so 2^n is a normal number */
}

INLINE double ordinary_exp(double x, double unused) {
    (void)unused;
    return ordinary_exp_of_pair((pair){x, 0});
}

INLINE double if_normal(double x, double result) {
    return ((x >= DBL_MIN) & (x <= DBL_MAX)) ? result : (double)NAN;
}

INLINE double ordinary_log(double x, double unused) {
    (void)unused;
    return if_normal(x, log_of_parts(factor_normal(x)));
}

/* Whole exponents and 0.5 have ways of their own, and a tiny one could make a product underflow. */
INLINE bool is_ordinary_exponent(double y) {
    return (floor(y) != y) & (y != 0.5) & (fabs(y) > 0x1p-500);
}

INLINE double ordinary_pow(double x, double y) {
    const pair logarithm = precise_log(factor_normal(x));
    const double result = if_normal(x, ordinary_exp_of_pair(multiply(logarithm, (pair){y, 0})));
    const double or_zero = ((x == 0) & (y > 0)) ? 0 : result;
    return is_ordinary_exponent(y) ? or_zero : (double)NAN;
}

static double any_exp(double x, double unused) {
    (void)unused;
    return bh_exp(x);
}

static double any_log(double x, double unused) {
    (void)unused;
    return bh_log(x);
}

/* With a byte a value in the loop, the compiler takes several vectors through each step together.
 * That hides the length of the series, and halves the time of pow. */
INLINE void elementary(double (*ordinary)(double, double), double (*any)(double, double),
                       const double *x, const double *y, double *to) {
    EACH_STRETCH(first) {
        _Alignas(64) double results[64];
        _Alignas(64) uint8_t failed[64];
        EACH_OF(0, 64, results[i] = ordinary(x[first + i], y[first + i]);
                failed[i] = isnan(results[i]) ? UINT8_MAX : 0)
        const uint64_t unsolved = WORD_OF(0, VECTOR_BYTES, top_bits(failed + i));
        const uint64_t present =
            unsolved ? WORD_OF(first, DOUBLES, HOLDS(pd, load(x + i), load(y + i), _CMP_ORD_Q)) : 0;
        for (uint64_t rest = unsolved & present; rest; rest &= rest - 1) {
            const size_t i = _tzcnt_u64(rest);
            results[i] = any(x[first + i], y[first + i]);
        }
        for (size_t i = 0; i < 64; i += DOUBLES)
            store(to + first + i, load(results + i));
    }
}

static void general_power(bh_operand base, bh_operand exponent, double *to) {
    BH_BLOCK_BUFFER(constant);
    if (!base.values || !exponent.values)
        broadcast(base.values ? exponent.constant : base.constant, constant);
    elementary(ordinary_pow, bh_pow, base.values ? base.values : constant,
               exponent.values ? exponent.values : constant, to);
}

/* NOLINTBEGIN(bugprone-branch-clone): it cannot see into a loop under "omp simd" */

static void power(bh_operand base, bh_operand exponent, double *to) {
    const double *x = base.values;
    const double fixed = exponent.values ? (double)NAN : exponent.constant;
    if (fixed == 2)
        EACH(to[i] = x[i] * x[i])
    else if (fixed == 1)
        EACH(to[i] = x[i])
    else if (fixed == 0)
        EACH(to[i] = isnan(x[i]) ? x[i] : 1)
    else if (fixed == -1)
        EACH(to[i] = 1 / x[i])
    else if (fixed == 0.5)
        EACH(to[i] = x[i] == -INFINITY ? (double)INFINITY : sqrt(x[i]) + 0.0)
    else
        general_power(base, exponent, to);
}

/* ---- A loop for each operation --------------------------------------------------------------- */

static void unary(bh_unary operation, const double *from, double *to) {
#define LOOP(name)                                  \
    case name:                                      \
        EACH(to[i] = bh_apply_unary(name, from[i])) \
        break

    switch (operation) {
        LOOP(BH_NEGATE);
        LOOP(BH_ABS);
        LOOP(BH_FLOOR);
        LOOP(BH_SQRT);
    case BH_EXP:
        elementary(ordinary_exp, any_exp, from, from, to);
        break;
    case BH_LOG:
        elementary(ordinary_log, any_log, from, from, to);
        break;
    }
#undef LOOP
}

INLINE void binary_loop(bh_binary operation, bh_operand x, bh_operand y, double *to) {
    if (!x.values)
        EACH(to[i] = bh_apply_binary(operation, x.constant, y.values[i]))
    else if (!y.values)
        EACH(to[i] = bh_apply_binary(operation, x.values[i], y.constant))
    else
        EACH(to[i] = bh_apply_binary(operation, x.values[i], y.values[i]))
}

/* NOLINTEND(bugprone-branch-clone) */

/* A constant limit takes one instruction, which gives its second operand for a tie or a NaN. */
INLINE void limit(bh_binary operation, bh_operand x, bh_operand y, double *to) {
    if (y.values || isnan(y.constant)) {
        binary_loop(operation, x, y, to);
        return;
    }
    for (size_t i = 0; i < BH_BLOCK; i += DOUBLES)
        store(to + i, operation == BH_AT_LEAST
                          ? WIDE(max_pd)(splat(y.constant), load(x.values + i))
                          : WIDE(min_pd)(splat(y.constant), load(x.values + i)));
}

static void binary(bh_binary operation, bh_operand left, bh_operand right, double *to) {
#define LOOP(name)                          \
    case name:                              \
        binary_loop(name, left, right, to); \
        break

    switch (operation) {
        LOOP(BH_ADD);
        LOOP(BH_SUBTRACT);
        LOOP(BH_MULTIPLY);
        LOOP(BH_DIVIDE);
        LOOP(BH_MODULO);
        LOOP(BH_FILL);
    case BH_AT_LEAST:
        limit(BH_AT_LEAST, left, right, to);
        break;
    case BH_AT_MOST:
        limit(BH_AT_MOST, left, right, to);
        break;
    case BH_POWER:
        power(left, right, to);
        break;
    }
#undef LOOP
}

INLINE doubles lanes_of(bh_operand operand, size_t i) {
    return operand.values ? load(operand.values + i) : splat(operand.constant);
}

static void blend(const uint64_t *words, bh_operand inside, bh_operand outside, double *to) {
    EACH_STRETCH(first) {
        const uint64_t word = words[first / 64];
#pragma GCC unroll 16
        for (size_t i = 0; i < 64; i += DOUBLES)
            store(to + first + i,
                  choose(word >> i, lanes_of(inside, first + i), lanes_of(outside, first + i)));
    }
}

static void classify(const double *bounds, size_t count, double *values) {
    enum {
        VECTORS = 4,
        SEARCH_FROM = 128 /* bounds; trying 63 in turn takes half as long as a binary search */
    };
    if (count >= SEARCH_FROM) {
        bh_scalar_kernels.classify(bounds, count, values);
        return;
    }
    for (double *at = values; at < values + BH_BLOCK; at += (size_t)VECTORS * DOUBLES) {
        integers reached[VECTORS] = {0};
        for (size_t bound = 0; bound < count; bound++)
            for (size_t v = 0; v < VECTORS; v++)
                reached[v] -= (integers)(load(at + v * DOUBLES) >= bounds[bound]);
        for (size_t v = 0; v < VECTORS; v++) {
            const doubles zero_or_nan = load(at + v * DOUBLES) * 0;
            const doubles biased = (doubles)(reached[v] | (integers)splat(0x1p52));
            store(at + v * DOUBLES, biased - 0x1p52 + zero_or_nan);
        }
    }
}
