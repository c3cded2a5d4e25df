/* Strict decimal numbers: the whole text, with no spaces, hexadecimal, "nan" or overflow. */
#ifndef CLI_USAGE_NUMBER_H
#define CLI_USAGE_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

bool parse_integer(const char *text, int64_t *value);
bool parse_unsigned(const char *text, uint64_t *value);
bool parse_real(const char *text, double *value);

/* A whole number from 0, times 2^10, 2^20, 2^30 or 2^40 if K, M, G or T follows it. */
bool parse_bytes(const char *text, int64_t *value);

#endif
