#include "io/npy.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "message.h"

/* ---- The header ------------------------------------------------------------------------------ */

/* After a magic string, a version and a length comes a Python dict:
 *
 *     {'descr': '<f4', 'fortran_order': False, 'shape': (5, 60000), }
 */

enum {
    LONGEST_HEADER = 65535,
    LONGEST_STRING = 31
};

#define REFUSE(problem, ...) \
    ((void)snprintf((problem)->text, sizeof(problem)->text, __VA_ARGS__), false)

typedef struct scanner {
    const unsigned char *at;
    const unsigned char *end;
} scanner;

typedef struct fields {
    bool has_descr, has_order, has_shape;
    bool has_records; /* descr is a list, which is not read any further */
    char descr[LONGEST_STRING + 1];
    bool fortran_order;
    size_t dimensions;
    size_t shape[2];
} fields;

static void skip_spaces(scanner *text) {
    while (text->at < text->end && (*text->at == ' ' || (*text->at >= '\t' && *text->at <= '\r')))
        text->at++;
}

static bool take(scanner *text, const char *token) {
    skip_spaces(text);
    const size_t length = strlen(token);
    if ((size_t)(text->end - text->at) < length || memcmp(text->at, token, length) != 0)
        return false;
    text->at += length;
    return true;
}

/* Only printable ASCII, since messages quote it. */
static bool take_string(scanner *text, char string[static LONGEST_STRING + 1]) {
    if (!take(text, "'") && !take(text, "\""))
        return false;
    const unsigned char quote = text->at[-1];
    for (size_t length = 0; length <= LONGEST_STRING && text->at < text->end; length++) {
        const unsigned char next = *text->at++;
        if (next < ' ' || next > '~')
            return false;
        string[length] = (char)(next == quote ? '\0' : next);
        if (next == quote)
            return true;
    }
    return false;
}

static bool take_size(scanner *text, size_t *value) {
    skip_spaces(text);
    const unsigned char *start = text->at;
    for (*value = 0; text->at < text->end && *text->at >= '0' && *text->at <= '9'; text->at++)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, *text->at - '0', value))
            return false;
    if (text->at == start)
        return false;
    take(text, "L"); /* Python 2 wrote long integers so */
    return true;
}

static bool take_shape(scanner *text, fields *found) {
    if (!take(text, "("))
        return false;
    while (!take(text, ")")) {
        size_t extent;
        if (!take_size(text, &extent))
            return false;
        if (found->dimensions < 2)
            found->shape[found->dimensions] = extent;
        found->dimensions++;
        if (!take(text, ","))
            return take(text, ")");
    }
    return true;
}

static bool take_field(scanner *text, fields *found) {
    char key[LONGEST_STRING + 1];
    if (!take_string(text, key) || !take(text, ":"))
        return false;
    if (strcmp(key, "descr") == 0 && !found->has_descr) {
        found->has_descr = true;
        found->has_records = take(text, "[");
        return !found->has_records && take_string(text, found->descr);
    }
    if (strcmp(key, "fortran_order") == 0 && !found->has_order) {
        found->has_order = true;
        found->fortran_order = take(text, "True");
        return found->fortran_order || take(text, "False");
    }
    if (strcmp(key, "shape") == 0 && !found->has_shape) {
        found->has_shape = true;
        return take_shape(text, found);
    }
    return false;
}

static bool take_dict(scanner *text, fields *found) {
    if (!take(text, "{"))
        return false;
    while (!take(text, "}")) {
        if (!take_field(text, found))
            return false;
        if (!take(text, ","))
            return take(text, "}");
    }
    return true;
}

/* Checks what comes before the dict, and points `text` at it. */
static bool find_dict(const unsigned char *bytes, size_t size, scanner *text,
                      npy_problem *problem) {
    static const char magic[] = "\x93NUMPY";
    static const char cut[] = "the file is cut short within its header";
    enum {
        MAGIC_SIZE = sizeof magic - 1,
        LENGTH_AT = MAGIC_SIZE + 2
    };

    if (size == 0 || memcmp(bytes, magic, size < MAGIC_SIZE ? size : MAGIC_SIZE) != 0)
        return REFUSE(problem, "it is not a .npy file; write one with numpy.save");
    if (size < LENGTH_AT)
        return REFUSE(problem, "%s", cut);

    const int major = bytes[MAGIC_SIZE];
    const int minor = bytes[MAGIC_SIZE + 1];
    if (major < 1 || major > 3 || minor != 0)
        return REFUSE(problem, ".npy version %d.%d is not known (1.0 to 3.0 are)", major, minor);

    const size_t start = LENGTH_AT + (major == 1 ? 2 : 4);
    if (size < start)
        return REFUSE(problem, "%s", cut);
    size_t length = 0;
    for (size_t i = start; i > LENGTH_AT; i--)
        length = length << 8 | bytes[i - 1];
    if (length > LONGEST_HEADER)
        return REFUSE(problem, "its header claims %zu bytes, and the limit is %d", length,
                      LONGEST_HEADER);
    if (length > size - start)
        return REFUSE(problem, "%s", cut);

    *text = (scanner){bytes + start, bytes + start + length};
    return true;
}

static bool read_dtype(const char *descr, npy_dtypes allowed, npy_header *header,
                       npy_problem *problem) {
    const char *type = descr + (*descr && strchr("<>=|", *descr));
    char *end;
    const size_t size = strtoul(type + (*type != '\0'), &end, 10);
    const bool usual = size == 2 || size == 4 || size == 8;
    const bool real = *type == 'f' && (usual || size == sizeof(long double));
    const bool whole = (*type == 'i' || *type == 'u') && (usual || size == 1);
    if (*end || !(real || (whole && allowed == NPY_NUMBERS)))
        return REFUSE(problem, "its dtype is '%s', and must be %s", descr,
                      allowed == NPY_NUMBERS ? "an integer or a float"
                                             : "float16, float32, float64 or longdouble");
    header->kind = *type;
    header->item_size = size;
    header->swapped = *descr == (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '>' : '<');
    return true;
}

static bool read_shape(const fields *found, npy_header *header, npy_problem *problem) {
    if (found->dimensions != 1 && found->dimensions != 2)
        return REFUSE(problem, "the array is %zu-D, and must be (samples) or (epochs, samples)",
                      found->dimensions);
    header->rows = found->dimensions == 2 ? found->shape[0] : 1;
    header->columns = found->shape[found->dimensions - 1];
    header->fortran_order = found->fortran_order;
    if (header->columns == 0)
        return REFUSE(problem, "the array has zero samples");
    return header->rows > 0 || REFUSE(problem, "the array has zero rows");
}

static bool find_data_end(size_t size, npy_header *header, npy_problem *problem) {
    size_t needed;
    if (__builtin_mul_overflow(header->rows, header->columns, &needed) ||
        __builtin_mul_overflow(needed, header->item_size, &needed))
        return REFUSE(problem, "its shape, %zu x %zu, is too large for any file", header->rows,
                      header->columns);
    if (needed > size - header->data_start)
        return REFUSE(problem, "the file is cut short: it holds %zu of the array's %zu bytes",
                      size - header->data_start, needed);
    header->data_end = header->data_start + needed;
    return true;
}

bool npy_header_parse(const unsigned char *bytes, size_t size, npy_dtypes allowed,
                      npy_header *header, npy_problem *problem) {
    scanner text;
    if (!find_dict(bytes, size, &text, problem))
        return false;

    fields found = {0};
    const bool closed = take_dict(&text, &found);
    skip_spaces(&text);
    if (found.has_records)
        return REFUSE(problem, "its dtype has fields; save the field of the losses alone");
    if (!closed || text.at != text.end)
        return REFUSE(problem, "its header is malformed near byte %td", text.at - bytes);
    if (!found.has_descr || !found.has_order || !found.has_shape)
        return REFUSE(problem, "its header lacks one of descr, fortran_order and shape");

    *header = (npy_header){.data_start = (size_t)(text.end - bytes)};
    return read_dtype(found.descr, allowed, header, problem) &&
           read_shape(&found, header, problem) && find_data_end(size, header, problem);
}

/* ---- The values ------------------------------------------------------------------------------ */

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
