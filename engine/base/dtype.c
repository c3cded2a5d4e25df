#include "base/dtype.h"

#include <math.h>
#include <string.h>

static float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float from_bfloat16(uint16_t bits) {
    return float_from_bits((uint32_t)bits << 16);
}

static float from_float16(uint16_t bits) {
    const uint32_t exponent = (bits >> 10) & 0x1fU;
    const uint32_t fraction = bits & 0x3ffU;
    float magnitude;
    if (exponent == 0)
        magnitude = (float)fraction * 0x1p-24F;
    else if (exponent == 0x1f)
        magnitude = fraction ? NAN : INFINITY;
    else
        magnitude = float_from_bits((exponent + 127 - 15) << 23 | fraction << 13);
    return bits & 0x8000U ? -magnitude : magnitude;
}

#define WIDEN(type, convert)                                         \
    for (size_t i = 0; i < count; i++)                               \
        out[i] = (double)convert(((const type *)values)[first + i]); \
    break

void bh_dtype_widen(bh_dtype dtype, const void *values, size_t first, size_t count, double *out) {
    switch (dtype) {
    case BH_FLOAT32:
        WIDEN(float, +);
    case BH_FLOAT16:
        WIDEN(uint16_t, from_float16);
    case BH_BFLOAT16:
        WIDEN(uint16_t, from_bfloat16);
    case BH_FLOAT64:
        WIDEN(double, +);
    case BH_UINT8:
        WIDEN(uint8_t, +);
    case BH_INT32:
        WIDEN(int32_t, +);
    case BH_INT64:
        WIDEN(int64_t, +);
    }
}
