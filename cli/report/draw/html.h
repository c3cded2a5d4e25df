/* Markup, written so that no text can become part of it. */
#ifndef CLI_REPORT_DRAW_HTML_H
#define CLI_REPORT_DRAW_HTML_H

#include <stdio.h>

/* Where the page goes, and how much detail a run can have there. */
typedef struct canvas {
    FILE *stream;
    size_t points; /* to a line, at most MOST_POINTS */
} canvas;

enum {
    MOST_POINTS = 400
};

/* Like fprintf, but every %s is escaped, for an element's content or a quoted attribute. It also
 * knows %zu, %%, and %g, which gives a position to two decimals. */
void html(const canvas *page, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
