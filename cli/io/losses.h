/* Recorded losses, whatever file they came from: rows of one loss per sample, a row for each epoch,
 * and whatever else the file says of the samples. */
#ifndef CLI_IO_LOSSES_H
#define CLI_IO_LOSSES_H

#include "billhook.h"
#include "io/loss_table.h"
#include "io/npy.h"

enum {
    LOSSES_LARGEST_BATCH = 8192
};

typedef struct losses {
    int64_t rows;    /* at least 1 */
    int64_t samples; /* at least 1 */
    document source; /* only its name lasts, unless it is a .npy file */
    npy_array array;
    loss_table table; /* all zeros for a .npy file */

    double *room; /* for a batch */
    const void *signals[BH_MAX_SIGNALS];
} losses;

/* Opens a path, or "-", in any known format, for a run that can use `epochs` rows. On failure says
 * why. Close it either way. */
bool losses_open(losses *self, const char *path, const text_options *text,
                 const loss_options *asked, int64_t epochs);
void losses_close(losses *self);

/* Whether the batches so far came from the file as it was opened. If not, says so. */
bool losses_are_unchanged(const losses *self);

/* The losses and signals of some ids in a row, counted from 0, until the next call. Rounding them,
 * and handling those that are not finite, is left to the engine. */
bh_batch losses_batch(losses *self, int64_t row, const int64_t *ids, int64_t count);

#endif
