#include "io/table/numbers.h"

#include <math.h>
#include <stdlib.h>

#include "io/table/number_text.h"
#include "message.h"

enum {
    SURVEYED_ROWS = 1000
};

static const char ambiguous[] =
    "whose mark may stand before decimals or between thousands; give --decimal point or "
    "--decimal comma";

static const char *complain_of_count(double value) {
    if (value >= 0 && value < 0x1p53)
        return (double)(int64_t)value == value ? NULL : "which is not a whole number";
    if (isnan(value))
        return "which is missing";
    return value < 0 ? "which is negative" : "which is too large";
}

static const char *complain_of_mark(const table *self, char mark) {
    if (self->request.text->decimal)
        return "whose decimal mark is not that of --decimal";
    if (self->source->format == DOCUMENT_JSON && mark == '.')
        return "which has a decimal comma; if all have, give --decimal comma";
    return "whose decimal mark differs from that of the rest";
}

/* A column, read with one of the two marks. */
typedef struct attempt {
    misfit failure; /* without a complaint if all went well */
    number_habits habits;
    size_t first_telling; /* the first row that has either mark */
} attempt;

static attempt read_with(const table *self, size_t index, number_kind kind, char mark,
                         double *values) {
    attempt tried = {0};
    for (size_t row = 0; row < self->rows; row++) {
        const span cell = table_cell(self, &self->columns[index], row);
        const char *complaint = NULL;
        double value;
        if (!tried.habits.marked && !tried.habits.grouped)
            tried.first_telling = row;
        if (!number_read(cell, mark, &value, &tried.habits) &&
            !(kind == REALS_OR_TRUTHS && truth_read(cell, &value)))
            complaint = number_read(cell, mark == '.' ? ',' : '.', &value, &tried.habits)
                            ? complain_of_mark(self, mark)
                            : "which is not a number";
        else if (kind == COUNTS)
            complaint = complain_of_count(value);
        if (!complaint && tried.habits.grouped && tried.habits.ungrouped)
            complaint = "although only some of the numbers have a mark between their thousands";
        if (complaint) {
            tried.failure = (misfit){row, complaint};
            break;
        }
        if (values)
            values[row] = value;
    }
    return tried;
}

/* The mark that the table's first rows show beyond doubt, in any column; 0 for none or both. */
static char mark_of_table(const table *self) {
    bool point = false;
    bool comma = false;
    for (size_t index = 0; index < TABLE_COLUMNS; index++)
        for (size_t row = 0; table_has(self, index) && row < self->rows && row < SURVEYED_ROWS;
             row++) {
            const span cell = table_cell(self, &self->columns[index], row);
            number_habits habits = {0};
            double value;
            const bool with_point = number_read(cell, '.', &value, &habits);
            const bool with_comma = number_read(cell, ',', &value, &habits);
            point |= with_point && !with_comma;
            comma |= with_comma && !with_point;
        }
    return (char)(point == comma ? '\0' : point ? '.' : ',');
}

static bool conclude(const attempt *tried, misfit *why) {
    *why = tried->failure;
    return !why->complaint;
}

bool numbers_try(const table *self, size_t index, number_kind kind, double *values, misfit *why) {
    const char given = self->request.text->decimal;
    const attempt point = read_with(self, index, kind, (char)(given ? given : '.'), values);
    /* JSON's own numbers have a decimal point, so only those in quotes can be in doubt. */
    const bool settled =
        self->source->format == DOCUMENT_JSON
            ? point.failure.complaint || !point.habits.grouped
            : !point.failure.complaint && !point.habits.grouped && !point.habits.marked;
    if (given || settled)
        return conclude(&point, why);

    if (!point.failure.complaint) {
        if (read_with(self, index, kind, ',', NULL).failure.complaint)
            return true;
        /* Nobody takes a loss of 1.234 for a thousand and more, but a length of 1.000 may be. */
        const bool plain = kind != COUNTS && !point.habits.grouped;
        const char usual = mark_of_table(self);
        *why = (misfit){point.first_telling, ambiguous};
        if (usual != ',' || (plain && index == ROLE_VALUE))
            return usual == '.' || plain;
    }
    const attempt comma = read_with(self, index, kind, ',', values);
    const bool further = !comma.failure.complaint || comma.failure.row > point.failure.row;
    return conclude(further ? &comma : &point, why);
}

/* A class may be named "average" too, so it takes both the word and the value. */
static bool has_no_total(const table *self, const double *values) {
    if (!self->may_end_in_total)
        return true;
    const size_t last = self->rows - 1;
    double sum = 0;
    double count = 0;
    for (size_t row = 0; row < last; row++)
        if (isfinite(values[row])) {
            sum += values[row];
            count++;
        }
    const double rounding = 0.01 * fabs(values[last]);
    if (fabs(values[last] - sum) < rounding || fabs(values[last] - sum / count) < rounding)
        return REFUSE_CELL(self, ROLE_VALUE, last,
                           "which is the total or average of the rows above; delete the line");
    say("warning: %s: line %zu is named like a total, but is none, and is read as a sample",
        self->source->name, table_line(self, ROLE_VALUE, last));
    return true;
}

double *numbers_read(const table *self, size_t index, number_kind kind) {
    double *values = reallocarray(NULL, self->rows, sizeof *values);
    misfit why;
    if (!values)
        say("out of memory");
    else if (!numbers_try(self, index, kind, values, &why))
        table_blame(self, index, why.row, "%s", why.complaint);
    else if (index != ROLE_VALUE || has_no_total(self, values))
        return values;
    free(values);
    return NULL;
}

size_t numbers_count(const table *self, size_t index) {
    size_t count = 0;
    for (size_t row = 0; row < self->rows; row++) {
        const span cell = table_cell(self, &self->columns[index], row);
        number_habits habits = {0};
        double value;
        count +=
            (number_read(cell, '.', &value, &habits) || number_read(cell, ',', &value, &habits)) &&
            !isnan(value);
    }
    return count;
}
