/* Cutting delimited text into fields, as RFC 4180 has it, with any separator and line end. */
#ifndef CLI_IO_TABLE_FIELDS_H
#define CLI_IO_TABLE_FIELDS_H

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

/* Takes the first line off a text, and gives it without its end. */
span take_line(span *text);

#endif
