/* A plan as CSV: a header, then `id,weight` in training order. */
#ifndef CLI_IO_PLAN_CSV_H
#define CLI_IO_PLAN_CSV_H

#include "io/output.h"
#include "run.h"

/* Writes this shard's part of the run's current plan. */
bool plan_csv_write(const run *source, output *out);

#endif
