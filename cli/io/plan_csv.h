/* A plan as CSV: a header, then `id,weight` in training order. */
#ifndef CLI_IO_PLAN_CSV_H
#define CLI_IO_PLAN_CSV_H

#include "io/output.h"
#include "run.h"

/* Writes what run_read_all_ranks gives of the current plan, under the file's own ids. */
bool plan_csv_write(const run *source, const labels *ids, output *out);

#endif
