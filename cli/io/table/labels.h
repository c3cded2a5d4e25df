/* A column as a number for each different value in it. The numbers count from 0 in the order of
 * the values, so the order of the rows has no bearing on them. */
#ifndef CLI_IO_TABLE_LABELS_H
#define CLI_IO_TABLE_LABELS_H

#include "io/table/table.h"

typedef enum letter_case {
    CASE_KEPT,
    CASE_LOWERED /* so that Coat and coat are one class */
} letter_case;

typedef struct labels {
    uint32_t *of_row;
    size_t count;
    double *numbers; /* each label's value: this or the next, or neither if it is its own */
    char **texts;
} labels;

/* Both say why they fail. Free the labels either way. With more than `most` different texts,
 * there are no labels, and that is no failure. */
bool labels_of_texts(labels *self, const table *source, size_t index, letter_case letters,
                     size_t most);
bool labels_of_counts(labels *self, const double *counts, size_t rows);

void labels_free(labels *self);

#endif
