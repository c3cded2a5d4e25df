/* A NumPy .npy file, read in place. */
#ifndef CLI_IO_NPY_H
#define CLI_IO_NPY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "io/document.h"

typedef enum npy_dtypes {
    NPY_FLOATS,
    NPY_NUMBERS /* integers too */
} npy_dtypes;

typedef struct npy_header {
    size_t rows; /* 1 for a 1-D array */
    size_t columns;
    char kind;        /* 'f', 'i' or 'u' */
    size_t item_size; /* 1, 2, 4, 8, or that of a long double */
    bool swapped;     /* the byte order is not this machine's */
    bool fortran_order;
    size_t data_start;
    size_t data_end;
} npy_header;

typedef struct npy_problem {
    char text[200];
} npy_problem;

/* Takes the whole file. True only for a 1-D or 2-D array of numbers that is not empty, and whose
 * values all lie within the `size` bytes. */
bool npy_header_parse(const unsigned char *bytes, size_t size, npy_dtypes allowed,
                      npy_header *header, npy_problem *problem);

typedef struct npy_array {
    const unsigned char *data;
    npy_header header;
} npy_array;

/* Borrows the document. On failure says why. */
bool npy_open(npy_array *array, const document *source, npy_dtypes allowed);

/* Takes an array of shape (n, 1) as one row. */
void npy_flatten(npy_array *array);

/* Copies out the values at `count` places of a row, counted from 0. */
void npy_gather(const npy_array *array, int64_t row, const int64_t *places, int64_t count,
                double *values);

#endif
