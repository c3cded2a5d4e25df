/* What flags say of how a text file is written. Zeros leave it all to be found out. */
#ifndef CLI_IO_TABLE_TEXT_OPTIONS_H
#define CLI_IO_TABLE_TEXT_OPTIONS_H

#include <stdint.h>

typedef struct text_options {
    char separator; /* a space stands for any run of spaces and tabs */
    char decimal;
    const char *encoding;
    const char *header; /* for a table that has none: names with commas between */
    int64_t skipped_lines;
} text_options;

#endif
