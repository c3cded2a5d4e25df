/* The report: one HTML file that needs nothing else. */
#ifndef CLI_REPORT_PAGE_H
#define CLI_REPORT_PAGE_H

#include <stdio.h>

#include "report/draw/chart.h"
#include "report/log/run_logs.h"

enum {
    MOST_RUNS = MOST_TRACES
};

/* Shows the `last` runs, from 1 to MOST_RUNS. Fails only without memory, and says so. */
bool page_write(FILE *stream, const run_logs *all, const char *title, size_t last);

#endif
