/* exp and log of a block, in a quarter of the time. The compiler vectorises the ordinary values,
 * and the few others go one at a time. */
#include <math.h>
#include <stdbool.h>

#include "column/domain.h"
#include "column/elementary.h"
#include "column/series.h"

/* Where 2^n is a normal number. */
static inline bool suits_exp(double x) {
    return fabs(x) <= 700;
}

static inline double ordinary_exp(double x) {
    const double n = nearest_power(x);
    return exp_over_power((pair){x, 0}, n) * power_of_two((int)n);
}

static inline bool suits_log(double x) {
    return (x >= DBL_MIN) & (x <= DBL_MAX);
}

static inline double ordinary_log(double x) {
    return log_of_parts(factor_normal(x));
}

static inline __attribute__((always_inline)) void
apply(double *values, bool (*suits)(double), double (*ordinary)(double), double (*any)(double)) {
    BH_BLOCK_BUFFER(results);
    int64_t others = 0;
    for (size_t i = 0; i < BH_BLOCK; i++) {
        results[i] = suits(values[i]) ? values[i] : 1;
        others += !suits(values[i]);
    }
    for (size_t i = 0; i < BH_BLOCK; i++)
        results[i] = ordinary(results[i]);
    for (size_t i = 0; others > 0 && i < BH_BLOCK; i++)
        if (!suits(values[i]))
            results[i] = any(values[i]);
    memcpy(values, results, sizeof results);
}

void bh_exp_avx2(double *values) {
    apply(values, suits_exp, ordinary_exp, bh_exp);
}

void bh_log_avx2(double *values) {
    apply(values, suits_log, ordinary_log, bh_log);
}
