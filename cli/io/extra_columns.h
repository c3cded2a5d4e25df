/* The columns of a table of losses that are left for scripts to read. */
#ifndef CLI_IO_EXTRA_COLUMNS_H
#define CLI_IO_EXTRA_COLUMNS_H

#include "io/loss_table.h"

/* Fills in the extras and signals, once the rows are arranged. It warns of each column that it
 * cannot use, and fails only for lack of memory. */
bool extra_columns_read(loss_table *self, const table *source);

#endif
