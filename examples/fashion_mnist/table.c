#include "table.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

void table_add_run(table_row *row, const training_result *run) {
    const double distance = run->accuracy - row->accuracy;
    row->runs++;
    row->accuracy += distance / row->runs;
    row->accuracy_squares += distance * (run->accuracy - row->accuracy);
    row->saved += run->saved;
    row->seconds += run->seconds;
    row->engine_seconds += run->engine_seconds;
}

static void print_row(const table_row *row, int name_width, int accuracy_width) {
    char accuracy[64];
    if (row->runs > 1)
        snprintf(accuracy, sizeof accuracy, "%.2f%% +- %.2f", 100 * row->accuracy,
                 100 * sqrt(row->accuracy_squares / (row->runs - 1)));
    else
        snprintf(accuracy, sizeof accuracy, "%.2f%%", 100 * row->accuracy);
    printf("%-*s  %*s  %12.1f%%  %11.1f s  %8.1f ms\n", name_width, row->policy, accuracy_width,
           accuracy, 100 * row->saved / row->runs, row->seconds / row->runs,
           1000 * row->engine_seconds / row->runs);
}

void table_print(const table_row *rows, int count, const char *measure) {
    size_t name_width = strlen("policy");
    for (int i = 0; i < count; i++)
        if (strlen(rows[i].policy) > name_width)
            name_width = strlen(rows[i].policy);

    const int accuracy_width = (int)strlen(measure) + 1;
    printf("\n%-*s  %*s  %13s  %13s  %11s\n", (int)name_width, "policy", accuracy_width, measure,
           "samples saved", "training time", "engine time");
    for (int i = 0; i < count; i++)
        if (rows[i].runs > 0)
            print_row(&rows[i], (int)name_width, accuracy_width);
}
