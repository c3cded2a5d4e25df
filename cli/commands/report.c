#include <unistd.h>

#include "commands/commands.h"
#include "io/document.h"
#include "message.h"
#include "report/page.h"

typedef struct report_options {
    const char *title;
    int64_t last;
} report_options;

static const report_options defaults = {.title = "billhook report", .last = MOST_RUNS};

static const flag flags[] = {
    {"--title", "TEXT", &text_type, "the page's heading", OWN(report_options, title)},
    {"--last", "N", &ordinal_type, "show only the last N runs (default and at most 100)",
     OWN(report_options, last)},
    {0},
};

static bool check_flags(const options *opts) {
    const report_options *own = opts->own;
    if (own->last > MOST_RUNS)
        return FAIL("a page holds at most %d runs, so --last cannot be more", MOST_RUNS);
    return opts->output || !isatty(STDOUT_FILENO) ||
           FAIL("the report is an HTML page: name a file for it, as in -o report.html");
}

static bool read_log(run_logs *all, const char *path) {
    const size_t before = all->count;
    document log;
    const bool read =
        document_open(&log, path, &(text_options){0}) && run_logs_read(all, log.name, log.text) &&
        (all->count > before ||
         FAIL("%s holds no events: a run writes them with --events or event_log", log.name));
    document_close(&log);
    return read;
}

static bool report(const options *opts, output *out) {
    const report_options *own = opts->own;
    run_logs all = {0};
    bool good = true;
    for (size_t i = 0; good && i < opts->operands.count; i++)
        good = read_log(&all, opts->operands.items[i]);
    if (good && all.count > MOST_RUNS && !options_given(opts, "--last"))
        say("warning: the page shows the last %d of %zu runs", MOST_RUNS, all.count);
    good = good && page_write(out->stream, &all, own->title, (size_t)own->last);
    run_logs_free(&all);
    return good;
}

const command report_command = {
    .name = "report",
    .synopsis = "EVENTS... -o FILE.html",
    .summary = "draw event logs as one HTML page",
    .details =
        "Draws the runs in the event logs, side by side and each by itself, as one page that\n"
        "needs no network. A log may still be growing, and '-' is standard input.",
    .operand = "the path of an event log",
    .operand_use = PATH_READ,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .flags = flags,
    .own_size = sizeof(report_options),
    .own_defaults = &defaults,
    .check = check_flags,
    .run = report,
};
