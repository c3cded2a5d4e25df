/* An input file, opened: which format it is in, its text as UTF-8, and messages about its lines. */
#ifndef CLI_IO_DOCUMENT_H
#define CLI_IO_DOCUMENT_H

#include "io/input_options.h"
#include "io/mapped_file.h"
#include "io/span.h"

enum {
    /* For a row of a table, with any line ends in its quotes, and for one value in JSON. */
    LONGEST_LINE = (1 << 24) - 1
};
#define LONGEST_LINE_IN_WORDS "16 MiB"

#define BYTE_ORDER_MARK "\xef\xbb\xbf" /* of UTF-8 */

typedef enum document_format {
    DOCUMENT_NPY,
    DOCUMENT_JSON, /* or JSON Lines */
    DOCUMENT_TEXT
} document_format;

typedef struct document {
    const char *name;
    document_format format;
    mapped_file file;
    span text; /* without a byte-order mark, or the lines that were to be skipped */
    size_t skipped_lines;
} document;

/* Opens a path, or "-" for standard input. Of `how` it heeds the lines to skip and the encoding,
 * which by default is UTF-8 or what a byte-order mark says. On failure says why. Close it either
 * way. */
bool document_open(document *self, const char *path, const text_options *how);

/* The same for bytes at hand, which it takes over. */
bool document_adopt(document *self, mapped_file file, const char *name, const text_options *how);

void document_close(document *self);

/* Whether what was read from it so far can be trusted. If not, says so. */
bool document_is_unchanged(const document *self);

/* The number of the line that holds `at`, from 1. It counts them, so it is for messages only. */
size_t document_line(const document *self, const char *at);

/* Says that the file cannot be read, because of the line that holds `at`, unless that is NULL. */
void document_error(const document *self, const char *at, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define REFUSE_AT(...) (document_error(__VA_ARGS__), false)

/* The start of a text, on one line, for a message to quote. */
typedef struct excerpt {
    char text[72];
} excerpt;
excerpt excerpt_of(span text);

#endif
