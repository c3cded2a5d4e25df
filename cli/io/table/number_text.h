/* One number, as people and programs write it. */
#ifndef CLI_IO_TABLE_NUMBER_TEXT_H
#define CLI_IO_TABLE_NUMBER_TEXT_H

#include "io/span.h"

/* What has been seen in the numbers of a column. Reading only ever sets these. */
typedef struct number_habits {
    bool marked;    /* the decimal mark */
    bool grouped;   /* the other mark, between thousands */
    bool ungrouped; /* a number of five digits or more, without it */
} number_habits;

/* Reads a cell, with any quotes and spaces, whose decimal mark is '.' or ','. One that is empty, or
 * holds a word such as NA or null, is NaN. False if it is no number. */
bool number_read(span cell, char mark, double *value, number_habits *habits);

/* Reads true or false, or yes or no, as 1 or 0. */
bool truth_read(span cell, double *value);

#endif
