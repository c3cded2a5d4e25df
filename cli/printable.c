#include "printable.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Of the UTF-8 sequence at `text`, or 0 if there is none. Overlong forms could hide a control. */
static size_t character_length(const unsigned char *text) {
    if (text[0] < 0x80)
        return 1;
    if (text[0] < 0xc2 || text[0] > 0xf4 || (text[0] == 0xe0 && text[1] < 0xa0) ||
        (text[0] == 0xf0 && text[1] < 0x90))
        return 0;
    const size_t length = 2U + (text[0] >= 0xe0) + (text[0] >= 0xf0);
    for (size_t i = 1; i < length; i++)
        if ((text[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

static bool is_control(const unsigned char *text) {
    return text[0] < ' ' || text[0] == 0x7f || (text[0] == 0xc2 && text[1] < 0xa0);
}

static bool is_layout(const unsigned char *text) {
    return text[0] == '\t' || text[0] == '\n' || (text[0] == '\r' && text[1] == '\n');
}

void printable_write(FILE *stream, const char *text, printable_form form) {
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        const size_t length = character_length(at);
        if (length > 0 && (!is_control(at) || (form == PRINTABLE_LINES && is_layout(at)))) {
            fwrite(at, 1, length, stream);
            at += length;
        } else if (length > 0 && form == PRINTABLE_JSON) {
            fprintf(stream, "\\u%04x", at[length - 1]);
            at += length;
        } else {
            fprintf(stream, "\\x%02x", *at++);
        }
    }
}

void printable_format(FILE *stream, const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) >= 0) {
        printable_write(stream, text, PRINTABLE_LINES);
        free(text);
    }
    va_end(arguments);
}

/* ---- Words for a shell ----------------------------------------------------------------------- */

static bool is_plain(const char *word) {
    for (const char *at = word; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("+,-./=_", *at))
            return false;
    return *word != '\0';
}

void shell_write_word(FILE *stream, const char *word) {
    if (is_plain(word)) {
        fputs(word, stream);
        return;
    }
    char *copy = strdup(word);
    fputc('\'', stream);
    for (char *rest = copy; rest;) {
        printable_write(stream, strsep(&rest, "'"), PRINTABLE_LINE);
        if (rest)
            fputs("'\\''", stream);
    }
    fputc('\'', stream);
    free(copy);
}
