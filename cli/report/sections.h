/* The parts of a page: a comparison's results, runs side by side, and each by itself. */
#ifndef CLI_REPORT_SECTIONS_H
#define CLI_REPORT_SECTIONS_H

#include "report/draw/html.h"
#include "report/naming.h"

enum {
    MOST_VALUE_CHARTS = 12, /* for the host's values, and again for the script's */
    MOST_CURVES = 50,       /* of a comparison */
    MOST_TEXTS = 64,        /* of the script's */
    MOST_VALUE_FACTS = 3    /* of the host's, in a summary */
};

/* From a "comparison" event. False without memory. */
bool draw_results(const canvas *page, json_object *event);

/* The runs are of one kind. */
void draw_comparison(const canvas *page, const entry *entries, size_t count);

void draw_run(const canvas *page, const entry *listed, bool open);

/* Its colour and what it is called. */
void draw_run_name(const canvas *page, const entry *listed);

#endif
