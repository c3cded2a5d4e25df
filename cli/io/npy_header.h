/* The header of a .npy file, versions 1 to 3. A pure function of bytes, fit for fuzzing. */
#ifndef CLI_IO_NPY_HEADER_H
#define CLI_IO_NPY_HEADER_H

#include <stdbool.h>
#include <stddef.h>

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

#endif
