#include "table.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

void table_add_run(table_row *row, double accuracy, training_cost cost) {
    const double distance = accuracy - row->accuracy;
    row->runs++;
    row->accuracy += distance / row->runs;
    row->accuracy_squares += distance * (accuracy - row->accuracy);
    row->total.saved += cost.saved;
    row->total.seconds += cost.seconds;
    row->total.engine_seconds += cost.engine_seconds;
}

static void print_row(const table_row *row, int name_width) {
    char accuracy[64];
    if (row->runs > 1)
        snprintf(accuracy, sizeof accuracy, "%.2f%% +- %.2f", 100 * row->accuracy,
                 100 * sqrt(row->accuracy_squares / (row->runs - 1)));
    else
        snprintf(accuracy, sizeof accuracy, "%.2f%%", 100 * row->accuracy);
    printf("%-*s  %14s  %12.1f%%  %11.1f s  %8.1f ms\n", name_width, row->policy, accuracy,
           100 * row->total.saved / row->runs, row->total.seconds / row->runs,
           1000 * row->total.engine_seconds / row->runs);
}

void table_print(const table_row *rows, int count) {
    size_t name_width = strlen("policy");
    for (int i = 0; i < count; i++)
        if (strlen(rows[i].policy) > name_width)
            name_width = strlen(rows[i].policy);

    printf("\n%-*s  %14s  %13s  %13s  %11s\n", (int)name_width, "policy", "test accuracy",
           "samples saved", "training time", "engine time");
    for (int i = 0; i < count; i++)
        if (rows[i].runs > 0)
            print_row(&rows[i], (int)name_width);
}
