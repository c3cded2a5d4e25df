/* Event logs, sorted into the runs that wrote them. */
#ifndef CLI_REPORT_LOG_ARCHIVE_H
#define CLI_REPORT_LOG_ARCHIVE_H

#include "report/log/story.h"

typedef struct archive {
    story *stories; /* in the order that they were opened */
    size_t count;
    size_t logs;
    size_t skipped_lines;
} archive;

/* Adds the runs of a log, and borrows its path. Fails only without memory, and says so. */
bool archive_read(archive *self, const char *path, span text);

void archive_free(archive *self);

#endif
