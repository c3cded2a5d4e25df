/* The closing table: a row for each policy, averaged over its seeds. */
#ifndef EXAMPLE_TABLE_H
#define EXAMPLE_TABLE_H

#include "train.h"

typedef struct table_row {
    const char *policy; /* set this, and zero the rest */
    int runs;
    double accuracy;         /* the mean so far */
    double accuracy_squares; /* the sum of squared distances from it */
    double saved;            /* these three are sums */
    double seconds;
    double engine_seconds;
} table_row;

void table_add_run(table_row *row, const training_result *run);

/* Leaves out the rows that have no runs. */
void table_print(const table_row *rows, int count, const char *measure);

#endif
