#include "io/table/numbers.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "message.h"

/* ---- One cell -------------------------------------------------------------------------------- */

enum {
    LONGEST_NUMBER = 1100 /* any double, written out in full */
};

static const char *after_digits(const char *at, const char *end) {
    while (at < end && *at >= '0' && *at <= '9')
        at++;
    return at;
}

/* Digits with at most a sign, a mark and an exponent: strtod alone would also take hexadecimal. */
static bool read_plain(span text, char mark, double *value, number_style *style) {
    char copy[LONGEST_NUMBER + 1];
    if (text.length == 0 || text.length > LONGEST_NUMBER)
        return false;
    bool marked = false;
    for (size_t i = 0; i < text.length; i++) {
        const char next = text.at[i];
        if (next != mark && !isdigit((unsigned char)next) && !strchr("+-eE", next))
            return false;
        marked |= next == mark;
        copy[i] = (char)(next == mark ? '.' : next);
    }
    copy[text.length] = '\0';
    char *end;
    *value = strtod(copy, &end);
    if (end != copy + text.length)
        return false;
    const char *whole = copy + (*copy == '-' || *copy == '+');
    style->marked |= marked;
    style->ungrouped |= after_digits(whole, end) - whole > 4;
    return true;
}

/* The length of what may stand between thousands at the start of `text`, or 0. */
static size_t gap_length(span text, char mark) {
    const char *const gaps[] = {mark == '.' ? "," : ".", " ", "'", "\u00a0", "\u202f", "\u2019"};
    for (size_t i = 0; i < sizeof gaps / sizeof *gaps; i++)
        if (span_starts(text, gaps[i]))
            return strlen(gaps[i]);
    return 0;
}

/* Copies the number without the gaps between its thousands, and with an ASCII minus. */
static bool read_grouped(span text, char mark, double *value, number_style *style) {
    static const char minus[] = "\u2212";
    char plain[LONGEST_NUMBER];
    if (text.length > sizeof plain)
        return false;
    const char *end = span_end(text);
    const char *at = text.at;
    char *out = plain;
    if (span_starts(text, minus) || span_starts(text, "-")) {
        at += *at == '-' ? 1 : strlen(minus);
        *out++ = '-';
    }

    const char *run = after_digits(at, end);
    const bool may_group = run > at && run - at <= 3 && *at != '0';
    bool grouped = false;
    for (size_t gap; may_group && (gap = gap_length(span_between(run, end), mark));) {
        grouped |= *run == '.' || *run == ',';
        out = mempcpy(out, at, (size_t)(run - at));
        at = run + gap;
        run = after_digits(at, end);
        if (run - at != 3)
            return false;
    }
    out = mempcpy(out, at, (size_t)(end - at));

    number_style own = {0};
    if (!read_plain(span_between(plain, out), mark, value, &own))
        return false;
    style->marked |= own.marked;
    style->grouped |= grouped;
    return true;
}

static span bare(span cell) {
    cell = span_trim(cell);
    const bool quoted = cell.length >= 2 && cell.at[0] == '"' && span_end(cell)[-1] == '"';
    return quoted ? span_trim((span){cell.at + 1, cell.length - 2}) : cell;
}

static bool read_unusual(span cell, char mark, double *value, number_style *style) {
    static const char *const missing[] = {"",     "nan",  "-nan", "na",   "n/a",
                                          "#n/a", "<na>", "null", "none", NULL};
    static const char *const infinite[] = {"inf",       "+inf",      "-inf", "infinity",
                                           "+infinity", "-infinity", NULL};
    const span text = bare(cell);
    if (read_plain(text, mark, value, style) || read_grouped(text, mark, value, style))
        return true;
    *value = NAN;
    if (span_is_among(text, infinite))
        *value = *text.at == '-' ? -INFINITY : INFINITY;
    return isinf(*value) || span_is_among(text, missing);
}

bool number_read(span cell, char mark, double *value, number_style *style) {
    return read_plain(cell, mark, value, style) || read_unusual(cell, mark, value, style);
}

/* Reads true or false, or yes or no, as 1 or 0. */
static bool truth_read(span cell, double *value) {
    const span text = bare(cell);
    const bool yes = span_is_among(text, (const char *const[]){"true", "yes", NULL});
    *value = yes;
    return yes || span_is_among(text, (const char *const[]){"false", "no", NULL});
}

/* ---- A column -------------------------------------------------------------------------------- */

enum {
    SAMPLED_ROWS = 1000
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
    bad_cell failure; /* without a complaint if all went well */
    number_style style;
    size_t first_marked; /* the first row that has either mark */
} attempt;

static attempt read_with(const table *self, size_t index, number_kind kind, char mark,
                         double *values) {
    attempt tried = {0};
    for (size_t row = 0; row < self->rows; row++) {
        const span cell = table_cell(self, &self->columns[index], row);
        const char *complaint = NULL;
        double value;
        if (!tried.style.marked && !tried.style.grouped)
            tried.first_marked = row;
        if (!number_read(cell, mark, &value, &tried.style) &&
            !(kind == REALS_OR_TRUTHS && truth_read(cell, &value)))
            complaint = number_read(cell, mark == '.' ? ',' : '.', &value, &tried.style)
                            ? complain_of_mark(self, mark)
                            : "which is not a number";
        else if (kind == COUNTS)
            complaint = complain_of_count(value);
        if (!complaint && tried.style.grouped && tried.style.ungrouped)
            complaint = "although only some of the numbers have a mark between their thousands";
        if (complaint) {
            tried.failure = (bad_cell){row, complaint};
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
        for (size_t row = 0; table_has(self, index) && row < self->rows && row < SAMPLED_ROWS;
             row++) {
            const span cell = table_cell(self, &self->columns[index], row);
            number_style style = {0};
            double value;
            const bool with_point = number_read(cell, '.', &value, &style);
            const bool with_comma = number_read(cell, ',', &value, &style);
            point |= with_point && !with_comma;
            comma |= with_comma && !with_point;
        }
    return (char)(point == comma ? '\0' : point ? '.' : ',');
}

static bool conclude(const attempt *tried, bad_cell *why) {
    *why = tried->failure;
    return !why->complaint;
}

bool numbers_try(const table *self, size_t index, number_kind kind, double *values, bad_cell *why) {
    const char given = self->request.text->decimal;
    const attempt point = read_with(self, index, kind, (char)(given ? given : '.'), values);
    /* JSON's own numbers have a decimal point, so only those in quotes can be in doubt. */
    const bool settled =
        self->source->format == DOCUMENT_JSON
            ? point.failure.complaint || !point.style.grouped
            : !point.failure.complaint && !point.style.grouped && !point.style.marked;
    if (given || settled)
        return conclude(&point, why);

    if (!point.failure.complaint) {
        if (read_with(self, index, kind, ',', NULL).failure.complaint)
            return true;
        /* Nobody takes a loss of 1.234 for a thousand and more, but a length of 1.000 may be. */
        const bool plain = kind != COUNTS && !point.style.grouped;
        const char usual = mark_of_table(self);
        *why = (bad_cell){point.first_marked, ambiguous};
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
    bad_cell why;
    if (!values)
        say("out of memory");
    else if (!numbers_try(self, index, kind, values, &why))
        table_error(self, index, why.row, "%s", why.complaint);
    else if (index != ROLE_VALUE || has_no_total(self, values))
        return values;
    free(values);
    return NULL;
}

size_t numbers_count(const table *self, size_t index) {
    size_t count = 0;
    for (size_t row = 0; row < self->rows; row++) {
        const span cell = table_cell(self, &self->columns[index], row);
        number_style style = {0};
        double value;
        count +=
            (number_read(cell, '.', &value, &style) || number_read(cell, ',', &value, &style)) &&
            !isnan(value);
    }
    return count;
}
