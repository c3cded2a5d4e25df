/* Cutting delimited text into fields, as RFC 4180 has it, with any separator and line end. */
#ifndef CLI_IO_TABLE_FIELDS_H
#define CLI_IO_TABLE_FIELDS_H

#include <stdint.h>

#include "io/span.h"

enum {
    NO_SEPARATOR = '\n' /* each line is one field */
};

typedef struct field_reader {
    const char *at;
    const char *end;
    char separator;      /* a space stands for any run of spaces and tabs */
    bool row_ended;      /* the latest field was its row's last, and `at` is on the next row */
    const char *problem; /* NULL, or what is wrong with the latest field */
} field_reader;

field_reader fields_open(span text, char separator);

/* The next field as it stands, with any quotes and spaces. At the end it is empty. */
span fields_next(field_reader *reader);

/* A shortcut for a short row without quotes or blanks: a bit at the end of each of its fields, of
 * which the last is not the text's last byte. 0 for any other row. */
uint64_t fields_of_plain_row(span text, char separator);

/* Takes the first line off a text, and gives it without its end. */
span take_line(span *text);

#endif
