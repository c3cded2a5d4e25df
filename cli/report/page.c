#include "report/page.h"

#include <stdlib.h>

#include "billhook.h"
#include "embedded.h"
#include "message.h"
#include "report/kinds/kind.h"
#include "report/sections.h"

enum {
    RUNS_IN_FULL = 4, /* more share the detail of this many, and start folded */
    FEWEST_POINTS = 48
};

static void draw_head(const canvas *page, const char *title) {
    html(page,
         "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
         "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
         "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
         "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
         "<meta name=\"generator\" content=\"billhook %s\">\n<title>%s</title>\n<style>\n",
         bh_version(), title);
    fputs(report_css, page->stream);
    html(page, "</style>\n</head>\n");
}

static void draw_header(const canvas *page, const run_logs *all, const char *title, size_t shown) {
    html(page, "<header><h1>%s</h1><p>", title);
    if (shown < all->count)
        html(page, "The last %zu of ", shown);
    html(page, "%s from %s.", phrase_counted((double)all->count, "run").text,
         phrase_counted((double)all->logs, "log").text);
    if (all->skipped_lines > 0)
        html(page, " %s could not be read.",
             phrase_counted((double)all->skipped_lines, "line").text);
    html(page, "</p></header>\n");
}

static void draw_kind(const canvas *page, entry *entries, size_t count) {
    name_entries(entries, count);
    html(page, "<section><h2>%s</h2>\n", entries->run->kind->title);
    if (count > 1)
        draw_comparison(page, entries, count);
    for (size_t i = 0; i < count; i++)
        draw_run(page, &entries[i], count <= RUNS_IN_FULL);
    html(page, "</section>\n");
}

bool page_write(FILE *stream, const run_logs *all, const char *title, size_t last) {
    const size_t shown = all->count < last ? all->count : last;
    entry *entries = calloc(shown, sizeof *entries);
    if (!entries)
        return FAIL("out of memory");
    canvas page = {stream, MOST_POINTS};
    if (shown > RUNS_IN_FULL)
        page.points = FEWEST_POINTS + (size_t)(MOST_POINTS - FEWEST_POINTS) * RUNS_IN_FULL / shown;

    draw_head(&page, title);
    html(&page, "<body>\n");
    draw_header(&page, all, title, shown);
    html(&page, "<main>\n");
    const bool drawn = !all->comparison || draw_results(&page, all->comparison);
    for (const run_kind *const *kind = run_kinds; *kind; kind++) {
        size_t count = 0;
        for (size_t i = all->count - shown; i < all->count; i++)
            if (all->runs[i].kind == *kind)
                entries[count++] = (entry){.run = &all->runs[i], .number = i + 1};
        if (count > 0)
            draw_kind(&page, entries, count);
    }
    html(&page, "</main>\n<script>\n");
    fputs(report_js, stream);
    html(&page, "</script>\n</body>\n</html>\n");
    free(entries);
    return drawn || FAIL("out of memory");
}
