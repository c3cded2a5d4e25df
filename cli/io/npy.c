#include "io/npy.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/npy_header.h"
#include "message.h"

typedef struct npy_table {
    losses table;
    mapped_file file;
    npy_header header;
} npy_table;

/* These copy, because a file's values need not be aligned. */
static double load_float16(const unsigned char *at, bool swapped) {
    uint16_t bits;
    memcpy(&bits, at, sizeof bits);
    bits = swapped ? __builtin_bswap16(bits) : bits;

    const int exponent = bits >> 10 & 0x1f;
    const int fraction = bits & 0x3ff;
    double magnitude = exponent ? ldexp(0x400 | fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 0x1f)
        magnitude = fraction ? (double)NAN : (double)INFINITY;
    return bits & 0x8000 ? -magnitude : magnitude;
}

static double load_float32(const unsigned char *at, bool swapped) {
    uint32_t bits;
    memcpy(&bits, at, sizeof bits);
    bits = swapped ? __builtin_bswap32(bits) : bits;
    float value;
    memcpy(&value, &bits, sizeof value);
    return (double)value;
}

static double load_float64(const unsigned char *at, bool swapped) {
    uint64_t bits;
    memcpy(&bits, at, sizeof bits);
    bits = swapped ? __builtin_bswap64(bits) : bits;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void gather(const losses *table, int64_t row, const int64_t *ids, int64_t count,
                   double *values) {
    const npy_table *npy = (const npy_table *)table;
    const npy_header header = npy->header;
    const size_t row_stride = header.item_size * (header.fortran_order ? 1 : header.columns);
    const size_t id_stride = header.item_size * (header.fortran_order ? header.rows : 1);
    const unsigned char *first = npy->file.bytes + header.data_start + (size_t)row * row_stride;

    for (int64_t i = 0; i < count; i++) {
        const unsigned char *at = first + (size_t)ids[i] * id_stride;
        if (header.item_size == 4)
            values[i] = load_float32(at, header.swapped);
        else if (header.item_size == 8)
            values[i] = load_float64(at, header.swapped);
        else
            values[i] = load_float16(at, header.swapped);
    }
}

static void close_table(losses *table) {
    mapped_file_close(((npy_table *)table)->file);
    free(table);
}

losses *npy_open(mapped_file file, const char *name) {
    npy_header header;
    npy_problem problem;
    if (!npy_header_parse(file.bytes, file.size, &header, &problem)) {
        say("cannot read %s: %s", name, problem.text);
        return NULL;
    }
    /* Saving into one open file each epoch gives this, and all but the first would be lost. */
    if (header.data_end < file.size)
        say("warning: %s has %zu bytes after its first array, which are ignored", name,
            file.size - header.data_end);

    npy_table *npy = malloc(sizeof *npy);
    if (!npy) {
        say("out of memory");
        return NULL;
    }
    *npy = (npy_table){
        .table = {(int64_t)header.rows, (int64_t)header.columns, gather, close_table},
        .file = file,
        .header = header,
    };
    return &npy->table;
}
