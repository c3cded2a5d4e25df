/* CSV, TSV and their relatives, and one number a line. */
#include <stdio.h>
#include <stdlib.h>

#include "io/table/builder.h"
#include "io/table/fields.h"
#include "io/table/layout.h"
#include "message.h"

typedef struct kept_field {
    size_t position;
    column *target;
    span cell; /* in the current row */
} kept_field;

typedef struct reading {
    table *self;
    layout shape;
    kept_field kept[TABLE_COLUMNS + 1]; /* by position, and then one that is never reached */
    size_t kept_count;
} reading;

static bool is_kept(const reading *job, const column *target) {
    for (size_t i = 0; i < job->kept_count; i++)
        if (job->kept[i].target == target)
            return true;
    return false;
}

static bool read_header(reading *job) {
    table *self = job->self;
    const char *at = self->request.text->header ? NULL : job->shape.header.at;
    field_reader reader = fields_open(job->shape.header, job->shape.header_separator);
    bool warned = false;
    for (size_t position = 0; position < job->shape.width; position++) {
        column_name name = table_name(self, fields_next(&reader));
        if (!name.text[0]) /* as the index of a data frame is */
            snprintf(name.text, sizeof name.text, "column_%zu", position + 1);
        column *target;
        if (!table_place(self, &name, at, &target))
            return false;
        if (!target)
            continue;
        if (!is_kept(job, target)) {
            job->kept[job->kept_count++] = (kept_field){position, target, {0}};
        } else if (target < &self->columns[TABLE_ROLES]) {
            return REFUSE_AT(self->source, at, "two columns are named '%s'", name.text);
        } else if (!warned) {
            say("warning: %s has several columns named '%s', and the first counts",
                self->source->name, name.text);
            warned = true;
        }
    }
    return table_has(self, ROLE_VALUE) || table_lacks(self, ROLE_VALUE, job->shape.header);
}

typedef struct row_shape {
    span text;
    size_t fields;
    size_t filled; /* up to the last field that is not empty */
} row_shape;

static void add_field(row_shape *row, kept_field **next, span field) {
    if (row->fields++ == (*next)->position)
        ((*next)++)->cell = field;
    if (field.length > 0)
        row->filled = row->fields;
    row->text = span_between(row->text.at, span_end(field));
}

/* Cuts the first row off `rest`. It looks no further than a row may be long, nor past the line of
 * what may be a comment, whose quotes need not pair up. */
static bool cut_row(reading *job, span *rest, row_shape *row) {
    const bool may_be_comment = *rest->at == '#';
    span within = {rest->at, rest->length <= LONGEST_LINE ? rest->length : LONGEST_LINE + 1};
    if (may_be_comment) {
        span after = within;
        take_line(&after);
        within.length -= after.length;
    }
    field_reader reader = fields_open(within, job->shape.separator);
    *row = (row_shape){.text.at = rest->at};
    for (kept_field *next = job->kept; !reader.row_ended;)
        add_field(row, &next, fields_next(&reader));
    const document *source = job->self->source;
    if (row->text.length > LONGEST_LINE ||
        (reader.at == reader.end && within.length < rest->length && reader.at[-1] != '\n' &&
         reader.at[-1] != '\r'))
        return REFUSE_AT(source, rest->at, "it is longer than the limit of %s%s",
                         LONGEST_LINE_IN_WORDS,
                         reader.problem ? ", or a quote in it is never closed" : "");
    if (reader.problem && !may_be_comment)
        return REFUSE_AT(source, rest->at, "%s", reader.problem);
    if (reader.problem)
        *row = (row_shape){take_line(rest), SIZE_MAX, SIZE_MAX};
    else
        *rest = span_between(reader.at, span_end(*rest));
    return true;
}

/* A writer that quotes every field gives "","" for an empty row, but "" for one missing value. */
static bool is_empty(const reading *job, const row_shape *row) {
    if (row->filled == 0 || row->fields == 1)
        return row->filled == 0;
    for (size_t i = 0; i < row->text.length; i++)
        if (row->text.at[i] != job->shape.separator && row->text.at[i] != '"')
            return false;
    return true;
}

/* As a spreadsheet writes a row of them, which is without spaces. */
static bool has_empty_cells(const reading *job, const row_shape *row) {
    return row->fields >= job->shape.width && (row->fields > 1 || row->text.length == 0);
}

static bool is_whole(const reading *job, const row_shape *row) {
    return row->fields >= job->shape.width && row->filled <= job->shape.width;
}

/* Joined files repeat their header. Without ids, their rows could not be told apart. */
static bool is_passed_over(const reading *job, const row_shape *row) {
    const char first = *row->text.at;
    if (first >= '0' && first <= '9')
        return false;
    if (table_has(job->self, ROLE_ID) &&
        span_equals(span_without(row->text, BYTE_ORDER_MARK), job->shape.header))
        return true;
    const bool may_be_values = first == '#' && job->shape.width > 1 && is_whole(job, row);
    return !may_be_values && is_decoration(row->text);
}

static bool refuse_row(const reading *job, const row_shape *row) {
    const bool surplus = row->filled > job->shape.width;
    const size_t fields = surplus ? row->filled : row->fields;
    return REFUSE_AT(job->self->source, row->text.at,
                     "'%s' has %zu field%s, and the table has %zu%s", excerpt_of(row->text).text,
                     fields, fields == 1 ? "" : "s", job->shape.width,
                     surplus && job->shape.separator == ','
                         ? "; a comma within a number or a text needs quotes around it"
                         : "");
}

static bool is_named_total(const reading *job, span last_row) {
    static const char *const words[] = {"total", "totals", "grand_total", "sum", "average", NULL};
    field_reader reader = fields_open(last_row, job->shape.separator);
    const column_name first = table_name(job->self, fields_next(&reader));
    return job->shape.width > 1 && span_is_among(span_of(first.text), words);
}

static bool read_rows(reading *job) {
    table *self = job->self;
    const char *empty_row = NULL;
    size_t empty_rows = 0;     /* since the latest that was read */
    bool double_spaced = true; /* as Python's csv module writes on Windows */
    span last_row = {job->shape.body.at, 0};
    for (span rest = job->shape.body; rest.length > 0;) {
        row_shape row;
        if (!cut_row(job, &rest, &row))
            return false;
        if (is_empty(job, &row)) {
            empty_row = !empty_row && has_empty_cells(job, &row) ? row.text.at : empty_row;
            empty_rows++;
            continue;
        }
        if (is_passed_over(job, &row))
            continue;
        if (!is_whole(job, &row))
            return refuse_row(job, &row);
        for (size_t i = 0; i < job->kept_count; i++)
            if (!column_append(self, job->kept[i].target, job->kept[i].cell))
                return false;
        double_spaced &= self->rows == 0 || empty_rows == 1;
        empty_rows = 0;
        self->rows++;
        self->empty_row = empty_row; /* so empty rows at the end are none */
        last_row = row.text;
    }
    if (double_spaced && self->rows > 2)
        self->empty_row = NULL;
    self->one_field = job->shape.width == 1;
    self->may_end_in_total = is_named_total(job, last_row);
    return true;
}

bool delimited_read(table *self) {
    reading job = {.self = self};
    if (!layout_find(self, &job.shape))
        return false;
    if (job.shape.header.length == 0)
        job.kept[job.kept_count++].target = table_place_values(self);
    else if (!read_header(&job))
        return false;
    job.kept[job.kept_count].position = SIZE_MAX;
    return read_rows(&job);
}
