/* A piece of some text, which need not end in a zero. */
#ifndef CLI_IO_SPAN_H
#define CLI_IO_SPAN_H

#include <stdbool.h>
#include <string.h>
#include <strings.h>

typedef struct span {
    const char *at;
    size_t length;
} span;

static inline span span_of(const char *text) {
    return (span){text, strlen(text)};
}

static inline span span_between(const char *at, const char *end) {
    return (span){at, (size_t)(end - at)};
}

static inline const char *span_end(span text) {
    return text.at + text.length;
}

static inline bool span_equals(span a, span b) {
    return a.length == b.length && memcmp(a.at, b.at, a.length) == 0;
}

static inline bool span_starts(span text, const char *prefix) {
    return text.length >= strlen(prefix) && memcmp(text.at, prefix, strlen(prefix)) == 0;
}

static inline span span_without(span text, const char *prefix) {
    return span_starts(text, prefix) ? span_between(text.at + strlen(prefix), span_end(text))
                                     : text;
}

/* Whether it is one of the words before a NULL, in either letter case. */
static inline bool span_is_among(span text, const char *const *words) {
    for (; *words; words++)
        if (text.length == strlen(*words) && strncasecmp(text.at, *words, text.length) == 0)
            return true;
    return false;
}

/* Without the spaces, tabs and no-break spaces at either end. */
static inline span span_trim(span text) {
    static const char no_break[] = "\xc2\xa0";
    const char *at = text.at;
    const char *end = span_end(text);
    while (at < end && (*at == ' ' || *at == '\t' || span_starts(span_between(at, end), no_break)))
        at += *at == *no_break ? 2 : 1;
    while (at < end && (end[-1] == ' ' || end[-1] == '\t' ||
                        (end - at >= 2 && memcmp(end - 2, no_break, 2) == 0)))
        end -= end[-1] == no_break[1] ? 2 : 1;
    return span_between(at, end);
}

#endif
