/* What flags say of a table of losses. */
#ifndef CLI_IO_LOSS_OPTIONS_H
#define CLI_IO_LOSS_OPTIONS_H

#include <stdint.h>

typedef struct loss_options {
    const char *loss_column;
    const char *id_column;
    const char *epoch_column;
    const char *columns; /* the others that scripts get; NULL for all */
    int64_t samples;     /* 0 for as many as the file has */
} loss_options;

#endif
