#include "io/npy.h"

#include <math.h>

#include "message.h"

bool npy_open(npy_array *array, const document *source, npy_dtypes allowed) {
    const mapped_file *file = &source->file;
    npy_problem problem;
    if (!npy_header_parse(file->bytes, file->size, allowed, &array->header, &problem))
        return REFUSE_AT(source, NULL, "%s", problem.text);
    /* Saving into one open file each epoch gives this, and all but the first would be lost. */
    const size_t left = file->size - array->header.data_end;
    if (left > 0 && file->bytes[array->header.data_end] == *file->bytes)
        return REFUSE_AT(source, NULL,
                         "it holds several arrays, one after another; save them as one, with "
                         "numpy.stack for epochs or numpy.concatenate for batches");
    if (left > 0)
        say("warning: %s has %zu bytes after its array, which are ignored", source->name, left);
    array->data = file->bytes + array->header.data_start;
    return true;
}

void npy_flatten(npy_array *array) {
    array->header.columns = array->header.rows;
    array->header.rows = 1;
}

static double widen_float16(uint16_t bits) {
    const int exponent = bits >> 10 & 0x1f;
    const int fraction = bits & 0x3ff;
    double magnitude = exponent ? ldexp(0x400 | fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 0x1f)
        magnitude = fraction ? (double)NAN : (double)INFINITY;
    return bits & 0x8000 ? -magnitude : magnitude;
}

/* It copies, because a file's values need not be aligned. Inlined for a known size, it is a load.
 */
static inline double load(const unsigned char *at, size_t size, char kind, bool swapped) {
    union {
        unsigned char bytes[sizeof(long double)];
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
        float f32;
        double f64;
        long double widest;
    } item;
    memcpy(item.bytes, at, size);
    for (size_t i = 0; swapped && i < size; i++)
        item.bytes[i] = at[size - 1 - i];

    switch (size) {
    case 1:
        return kind == 'i' ? (int8_t)item.bytes[0] : item.bytes[0];
    case 2:
        return kind == 'f' ? widen_float16(item.u16) : kind == 'i' ? (int16_t)item.u16 : item.u16;
    case 4:
        return kind == 'f' ? item.f32 : kind == 'i' ? (double)(int32_t)item.u32 : item.u32;
    case 8:
        return kind == 'f' ? item.f64 : kind == 'i' ? (double)(int64_t)item.u64 : (double)item.u64;
    default:
        return (double)item.widest;
    }
}

void npy_gather(const npy_array *array, int64_t row, const int64_t *places, int64_t count,
                double *values) {
    const npy_header header = array->header;
    const size_t row_stride = header.item_size * (header.fortran_order ? 1 : header.columns);
    const size_t stride = header.item_size * (header.fortran_order ? header.rows : 1);
    const unsigned char *first = array->data + (size_t)row * row_stride;

    for (int64_t i = 0; i < count; i++) {
        const unsigned char *at = first + (size_t)places[i] * stride;
        if (header.item_size == 4)
            values[i] = load(at, 4, header.kind, header.swapped);
        else if (header.item_size == 8)
            values[i] = load(at, 8, header.kind, header.swapped);
        else
            values[i] = load(at, header.item_size, header.kind, header.swapped);
    }
}
