/* The header of a .npy file, versions 1 to 3. A pure function of bytes, fit for fuzzing. */
#ifndef CLI_IO_NPY_HEADER_H
#define CLI_IO_NPY_HEADER_H

#include <stdbool.h>
#include <stddef.h>

typedef struct npy_header {
    size_t rows; /* 1 for a 1-D array */
    size_t columns;
    size_t item_size; /* of a float: 2, 4 or 8 */
    bool swapped;     /* the byte order is not this machine's */
    bool fortran_order;
    size_t data_start;
    size_t data_end;
} npy_header;

typedef struct npy_problem {
    char text[200];
} npy_problem;

/* Takes the whole file. True only for a 1-D or 2-D array of floats that is not empty, and whose
 * values all lie within the `size` bytes. */
bool npy_header_parse(const unsigned char *bytes, size_t size, npy_header *header,
                      npy_problem *problem);

#endif
