#include "report/draw/html.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "printable.h"
#include "report/phrase.h"

static void write_escaped(FILE *stream, const char *text) {
    static const char special[] = "&<>\"'";
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
    while (*text) {
        const size_t plain = strcspn(text, special);
        printable_write(stream, phrase_of("%.*s", (int)plain, text).text, PRINTABLE_LINES);
        text += plain;
        if (*text)
            fputs(entities[strchr(special, *text++) - special], stream);
    }
}

void html(const canvas *page, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    for (const char *at = format; *at; at++) {
        if (*at != '%' || *++at == '%')
            fputc(*at, page->stream);
        else if (*at == 's')
            write_escaped(page->stream, va_arg(arguments, const char *));
        else if (*at == 'g')
            fprintf(page->stream, "%g", round(100 * va_arg(arguments, double)) / 100 + 0.0);
        else if (*at == 'z' && *++at == 'u')
            fprintf(page->stream, "%zu", va_arg(arguments, size_t));
    }
    va_end(arguments);
}
