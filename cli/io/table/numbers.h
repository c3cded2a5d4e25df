/* A column as numbers. Its decimal mark is the one under which all of its cells can be read. */
#ifndef CLI_IO_TABLE_NUMBERS_H
#define CLI_IO_TABLE_NUMBERS_H

#include "io/table/table.h"

typedef enum number_kind {
    REALS,           /* NaN where missing */
    REALS_OR_TRUTHS, /* the same, with true as 1 and false as 0 */
    COUNTS           /* whole numbers from 0 and below 2^53; none is missing */
} number_kind;

/* The first cell that stands in the way, and a complaint that fits table_blame. */
typedef struct misfit {
    size_t row;
    const char *complaint;
} misfit;

/* Fills in a value for each row. It says nothing. */
bool numbers_try(const table *self, size_t index, number_kind kind, double *values, misfit *why);

/* The same into a new array, for the caller to free. On failure says why, and returns NULL. */
double *numbers_read(const table *self, size_t index, number_kind kind);

/* How many cells are numbers, and not missing, each judged alone. */
size_t numbers_count(const table *self, size_t index);

#endif
