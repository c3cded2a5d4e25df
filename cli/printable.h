/* Text from a file, made safe to show: a terminal would obey the control codes in it. */
#ifndef CLI_PRINTABLE_H
#define CLI_PRINTABLE_H

#include <stdio.h>

typedef enum printable_form {
    PRINTABLE_LINE,  /* every control code, and each byte that is no UTF-8, becomes \xNN */
    PRINTABLE_LINES, /* the same, but line ends and tabs stay */
    PRINTABLE_JSON   /* for JSON in UTF-8, which stays the same JSON: \u00NN */
} printable_form;

void printable_write(FILE *stream, const char *text, printable_form form);

/* As fprintf, in the form PRINTABLE_LINES. */
void printable_format(FILE *stream, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* For a command that the user is invited to paste: a shell takes it as one word of plain text. */
void shell_write_word(FILE *stream, const char *word);

#endif
