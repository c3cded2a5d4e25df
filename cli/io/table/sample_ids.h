/* Which sample each row of a table is about. The engine counts samples from 0, and a file may give
 * them any ids. Those then get their numbers in ascending order, and results show the file's ids.
 */
#ifndef CLI_IO_TABLE_SAMPLE_IDS_H
#define CLI_IO_TABLE_SAMPLE_IDS_H

#include <stdio.h>

#include "io/table/labels.h"

/* Reads the column of ROLE_ID. Without one, `ids` is all zeros. Where the ids are the samples'
 * numbers, it has neither numbers nor texts. `samples` is 0, or the size of the dataset, of which
 * the table may then cover a part. On failure says why. Free the labels either way. */
bool sample_ids_read(labels *ids, const table *source, int64_t samples);

/* Says that two rows are about one sample. */
bool sample_ids_refuse_twice(const table *source, size_t row, size_t earlier, const char *advice);

/* Writes a sample's id as a field of CSV. */
void sample_ids_write(const labels *ids, int64_t sample, FILE *stream);

#endif
