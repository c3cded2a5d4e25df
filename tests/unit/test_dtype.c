#include "base/dtype.h"
#include "support/check.h"

/* A 16-bit float by the definition in IEEE 754. */
static double decode(unsigned bits, int fraction_bits) {
    const int highest = (1 << (15 - fraction_bits)) - 1;
    const int bias = highest / 2;
    const int exponent = (int)(bits >> fraction_bits) & highest;
    const double fraction = ldexp(bits % (1U << fraction_bits), -fraction_bits);
    const double sign = bits >> 15 ? -1 : 1;
    if (exponent == highest)
        return fraction > 0 ? NAN : sign * INFINITY;
    return sign * (exponent ? ldexp(1 + fraction, exponent - bias) : ldexp(fraction, 1 - bias));
}

static double widen_one(bh_dtype dtype, const void *value) {
    double wide = 0;
    bh_dtype_widen(dtype, value, 0, 1, &wide);
    return wide;
}

static void check_every_pattern(bh_dtype dtype, int fraction_bits) {
    for (unsigned bits = 0; bits <= UINT16_MAX; bits++) {
        const double wide = widen_one(dtype, &(uint16_t){(uint16_t)bits});
        assert_same(wide, decode(bits, fraction_bits));
        assert_true(isnan(wide) || !signbit(wide) == !(bits >> 15));
    }
}

TEST(every_float16_is_decoded) {
    check_every_pattern(BH_FLOAT16, 10);
    assert_same(widen_one(BH_FLOAT16, &(uint16_t){0x7bff}), 65504);
    assert_same(widen_one(BH_FLOAT16, &(uint16_t){0x0001}), 0x1p-24);
}

TEST(every_bfloat16_is_decoded) {
    check_every_pattern(BH_BFLOAT16, 7);
    assert_same(widen_one(BH_BFLOAT16, &(uint16_t){0x4049}), 3.140625);
}

TEST(a_range_is_taken_from_anywhere_in_an_array) {
    const void *arrays[] = {
        [BH_FLOAT32] = (const float[]){0, 1, 200},
        [BH_FLOAT16] = (const uint16_t[]){0, 0x3c00, 0x5a40},
        [BH_BFLOAT16] = (const uint16_t[]){0, 0x3f80, 0x4348},
        [BH_FLOAT64] = (const double[]){0, 1, 200},
        [BH_UINT8] = (const uint8_t[]){0, 1, 200},
        [BH_INT32] = (const int32_t[]){0, 1, 200},
        [BH_INT64] = (const int64_t[]){0, 1, 200},
    };
    for (bh_dtype dtype = 0; dtype < LENGTH(arrays); dtype++) {
        double wide[] = {-1, -1, -1};
        bh_dtype_widen(dtype, arrays[dtype], 1, 2, wide);
        assert_memory_equal(wide, ((const double[]){1, 200, -1}), sizeof wide);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_float16_is_decoded),
        cmocka_unit_test(every_bfloat16_is_decoded),
        cmocka_unit_test(a_range_is_taken_from_anywhere_in_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
