/* A packer's schedule as CSV: a header, then `step,rank,id` for each sample, and `part` after it
 * where a rank has several packs. */
#ifndef CLI_IO_SCHEDULE_CSV_H
#define CLI_IO_SCHEDULE_CSV_H

#include "billhook/pack.h"
#include "io/output.h"
#include "io/table/labels.h"

/* The config's ranks and parts are at least 1. On failure says why. */
bool schedule_csv_write(bh_packer *packer, const bh_pack_config *config, const bh_packing *packing,
                        const labels *ids, output *out);

#endif
