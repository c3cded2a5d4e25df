/* Numbers as people and programs write them. A column's decimal mark is the one under which all of
 * its cells can be read. */
#ifndef CLI_IO_TABLE_NUMBERS_H
#define CLI_IO_TABLE_NUMBERS_H

#include "io/span.h"
#include "io/table/table.h"

/* What has been seen in the numbers of a column. Reading only ever sets these. */
typedef struct number_style {
    bool marked;    /* the decimal mark */
    bool grouped;   /* the other mark, between thousands */
    bool ungrouped; /* a number of five digits or more, without it */
} number_style;

/* Reads a cell, with any quotes and spaces, whose decimal mark is '.' or ','. One that is empty, or
 * holds a word such as NA or null, is NaN. False if it is no number. */
bool number_read(span cell, char mark, double *value, number_style *style);

typedef enum number_kind {
    REALS,           /* NaN where missing */
    REALS_OR_TRUTHS, /* the same, with true as 1 and false as 0 */
    COUNTS           /* whole numbers from 0 and below 2^53; none is missing */
} number_kind;

/* The first cell that stands in the way, and a complaint that fits table_error. */
typedef struct bad_cell {
    size_t row;
    const char *complaint;
} bad_cell;

/* Fills in a value for each row. It says nothing. */
bool numbers_try(const table *self, size_t index, number_kind kind, double *values, bad_cell *why);

/* The same into a new array, for the caller to free. On failure says why, and returns NULL. */
double *numbers_read(const table *self, size_t index, number_kind kind);

/* How many cells are numbers, and not missing, each read alone. */
size_t numbers_count(const table *self, size_t index);

#endif
