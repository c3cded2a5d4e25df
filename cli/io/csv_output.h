/* Results as CSV, with a header, under the input's own ids. On failure both say why. */
#ifndef CLI_IO_CSV_OUTPUT_H
#define CLI_IO_CSV_OUTPUT_H

#include "billhook/pack.h"
#include "io/output.h"
#include "run.h"

/* `id,weight` in training order, for what run_read_all_ranks gives of the current plan. */
bool plan_csv_write(const run *source, const labels *ids, output *out);

/* `step,rank,id` for each sample, and `part` after it where a rank has several packs. The config's
 * ranks and parts are at least 1. */
bool schedule_csv_write(bh_packer *packer, const bh_pack_config *config, const bh_packing *packing,
                        const labels *ids, output *out);

#endif
