/* Numbers as decimal text, fast enough for plans of many millions of rows. Each function writes at
 * most DECIMAL_MAX bytes at `text`, and returns where the number ends. It adds no terminator. */
#ifndef CLI_IO_DECIMAL_H
#define CLI_IO_DECIMAL_H

#include <stdint.h>

enum {
    DECIMAL_MAX = 20
};

char *decimal_integer(char *text, uint64_t value);

/* The fewest digits that read back as the same float: 1, 0.1, 1.4285715, 1e-07. */
char *decimal_float(char *text, float value);

#endif
