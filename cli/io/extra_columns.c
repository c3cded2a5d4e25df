#include "io/extra_columns.h"

#include <math.h>
#include <stdlib.h>

#include "io/table/numbers.h"
#include "message.h"

enum {
    MOST_CLASSES = 65536 /* more different texts are paths or prose, of no use to a script */
};

/* Numbers the names of classes from 0, in alphabetical order. */
static bool read_classes(const table *source, size_t index, double *values, bool *usable) {
    labels classes;
    const bool read = labels_of_texts(&classes, source, index, CASE_LOWERED, MOST_CLASSES);
    *usable = read && classes.count > 0;
    const bool has_empty = *usable && !*classes.texts[0];
    for (size_t row = 0; *usable && row < source->rows; row++) {
        const uint32_t label = classes.of_row[row];
        values[row] = has_empty && label == 0 ? (double)NAN : label - has_empty;
    }
    labels_free(&classes);
    return read;
}

static bool read_values(const table *source, size_t index, double *values, bool *usable) {
    misfit why;
    *usable = numbers_try(source, index, REALS_OR_TRUTHS, values, &why);
    if (*usable)
        return true;
    if (2 * numbers_count(source, index) < source->rows)
        return read_classes(source, index, values, usable);
    const column *odd = &source->columns[index];
    say("warning: %s: scripts do not get the column '%s': line %zu has '%s', %s",
        source->source->name, odd->name.text, table_line(source, index, why.row),
        excerpt_of(table_cell(source, odd, why.row)).text, why.complaint);
    return true;
}

/* Whether each sample has one value, wherever it has any. */
static bool fold_epochs(const loss_table *self, const double *by_row, double *by_sample) {
    for (size_t sample = 0; sample < self->samples; sample++) {
        const size_t first = self->order ? self->starts[sample] : 0;
        const size_t end = self->order ? self->starts[sample + 1] : self->epochs;
        double known = NAN;
        for (size_t at = first; at < end; at++) {
            const double value =
                by_row[self->order ? self->order[at] : at * self->samples + sample];
            if (!isnan(known) && !isnan(value) && value != known)
                return false;
            known = isnan(value) ? known : value;
        }
        by_sample[sample] = known;
    }
    return true;
}

static void drop(double **values) {
    free(*values);
    *values = NULL;
}

static bool read_extra(loss_table *self, const table *source, size_t index) {
    extra_column *extra = &self->extras[self->extra_count++];
    *extra = (extra_column){source->columns[index].name, calloc(source->rows, sizeof(double)),
                            calloc(self->samples, sizeof(double))};
    bool usable;
    if (!extra->by_row || !extra->by_sample)
        return FAIL("out of memory");
    if (!read_values(source, index, extra->by_row, &usable) ||
        (usable && !loss_table_settle(self, &extra->by_row)))
        return false;
    if (!usable)
        drop(&extra->by_row);
    if (!usable || !fold_epochs(self, extra->by_row, extra->by_sample))
        drop(&extra->by_sample);
    return true;
}

/* Makes signals of the columns that change between epochs, or of those that do not. */
static void declare_signals(loss_table *self, const char *file, bool changing) {
    for (extra_column *extra = self->extras; extra < self->extras + self->extra_count; extra++) {
        if (!extra->by_row || changing != !extra->by_sample)
            continue;
        if (self->signal_count < BH_MAX_SIGNALS) {
            self->signal_names[self->signal_count] = extra->name.text;
            self->signal_values[self->signal_count++] = extra->by_row;
            continue;
        }
        if (changing)
            say("warning: %s: scripts do not get the column '%s', since the limit is %d signals; "
                "pick some with --columns",
                file, extra->name.text, BH_MAX_SIGNALS);
        drop(&extra->by_row);
    }
}

static int compare_names(const void *left, const void *right) {
    return strcmp(((const extra_column *)left)->name.text,
                  ((const extra_column *)right)->name.text);
}

bool extra_columns_read(loss_table *self, const table *source) {
    if (source->overfull)
        say("warning: %s: scripts get the first %d other columns; pick some with --columns",
            source->source->name, TABLE_OTHERS);
    for (size_t i = 0; i < source->other_count; i++)
        if (!read_extra(self, source, TABLE_ROLES + i))
            return false;
    /* A checkpoint holds the signals in order, and should not depend on that of the columns. */
    qsort(self->extras, self->extra_count, sizeof *self->extras, compare_names);
    declare_signals(self, source->source->name, true);
    declare_signals(self, source->source->name, false);
    return true;
}
