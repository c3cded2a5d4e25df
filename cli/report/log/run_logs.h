/* Event logs, sorted into the runs that wrote them. */
#ifndef CLI_REPORT_LOG_RUN_LOGS_H
#define CLI_REPORT_LOG_RUN_LOGS_H

#include "report/log/run_log.h"

typedef struct run_logs {
    run_log *runs; /* in the order that they were opened */
    size_t count;
    json_object *comparison; /* the latest such event, or NULL */
    size_t logs;
    size_t skipped_lines;
} run_logs;

/* Adds the runs of a log, and borrows its path. Fails only without memory, and says so. */
bool run_logs_read(run_logs *self, const char *path, span text);

void run_logs_free(run_logs *self);

#endif
