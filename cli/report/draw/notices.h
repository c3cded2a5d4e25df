/* Reloads, resumes and warnings: as marks on a chart, and as a list. */
#ifndef CLI_REPORT_DRAW_NOTICES_H
#define CLI_REPORT_DRAW_NOTICES_H

#include "report/draw/axis.h"
#include "report/draw/html.h"
#include "report/log/run_log.h"

void draw_marks(const canvas *page, const run_log *run, const ruler *x, bool by_cost);
void draw_notice_list(const canvas *page, const run_log *run);

/* How many there are of each kind, which is also the marks' legend. */
void draw_notice_counts(const canvas *page, const run_log *run);

#endif
