#include "usage/shell.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "printable.h"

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
