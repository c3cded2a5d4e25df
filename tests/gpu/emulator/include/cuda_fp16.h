/* Stands in for CUDA's header, which is C++. */
#ifndef BH_TESTS_EMULATOR_CUDA_FP16_H
#define BH_TESTS_EMULATOR_CUDA_FP16_H

#include <math.h>

static inline float half_to_float(unsigned short bits) {
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    const float sign = bits >> 15 ? -1 : 1;
    if (exponent == 31)
        return fraction ? NAN : sign * INFINITY;
    return sign * (exponent ? ldexpf((float)(1024 + fraction), exponent - 25)
                            : ldexpf((float)fraction, -24));
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's */
#define __ushort_as_half(bits) (bits)
#define __half2float(half) half_to_float(half)
/* NOLINTEND(bugprone-reserved-identifier) */

#endif
