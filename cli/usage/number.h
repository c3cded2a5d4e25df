/* Strict decimal numbers: the whole text, with no spaces, hexadecimal, "nan" or overflow. */
#ifndef CLI_USAGE_NUMBER_H
#define CLI_USAGE_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

bool parse_integer(const char *text, int64_t *value);
bool parse_unsigned(const char *text, uint64_t *value);
bool parse_real(const char *text, double *value);

#endif
