/* The flags that say how to read an input file. */
#ifndef CLI_IO_INPUT_OPTIONS_H
#define CLI_IO_INPUT_OPTIONS_H

#include <stdint.h>

/* What flags say of how a text file is written. Zeros leave it all to be found out. */
typedef struct text_options {
    char separator; /* a space stands for any run of spaces and tabs */
    char decimal;
    const char *encoding;
    const char *header; /* for a table that has none: names with commas between */
    int64_t skipped_lines;
} text_options;

/* What flags say of a table of losses. */
typedef struct loss_options {
    const char *loss_column;
    const char *id_column;
    const char *epoch_column;
    const char *columns; /* the others that scripts get; NULL for all */
    int64_t samples;     /* 0 for as many as the file has */
} loss_options;

#endif
