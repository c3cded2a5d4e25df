/* A NumPy .npy file, read in place. */
#ifndef CLI_IO_NPY_H
#define CLI_IO_NPY_H

#include <stdint.h>

#include "io/document.h"
#include "io/npy_header.h"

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
