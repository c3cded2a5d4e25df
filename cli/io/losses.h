/* A table of recorded losses, whatever file it came from: rows of one loss per sample. */
#ifndef CLI_IO_LOSSES_H
#define CLI_IO_LOSSES_H

#include <stdint.h>

/* A format's own struct starts with this one. */
typedef struct losses losses;
struct losses {
    int64_t rows;    /* at least 1 */
    int64_t samples; /* at least 1 */

    /* Copies out the losses of `count` ids in a row, counted from 0. Rounding them, and judging
     * those that are not finite, is left to the engine. */
    void (*gather)(const losses *table, int64_t row, const int64_t *ids, int64_t count,
                   double *values);
    void (*close)(losses *table);
};

/* Opens a file in any known format. On failure says why, and returns NULL. */
losses *losses_open(const char *path);

#endif
