#include "column/kernels.h"

const bh_kernels *bh_fastest_kernels(void) {
#ifdef BH_HAVE_AVX2
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
        return &bh_avx2_kernels;
#endif
    return &bh_scalar_kernels;
}
