/* The tables that JSON and JSON Lines hold:
 *
 *     [0.5, 0.25]                        values
 *     [[0.5, 0.25], [0.4, 0.2]]          rows of values, or one such array a line
 *     [{"id": 0, "loss": 0.5}]           records, or one a line
 *     {"id": [0], "loss": [0.5]}         columns, or a batch of them a line
 *     {"loss": {"0": 0.5}}               columns by their index, as pandas writes them
 *     {"run": 3, "data": [{"id": 0}]}    records within an object
 */
#include "io/json.h"
#include "io/table/builder.h"

enum {
    REMEMBERED_KEYS = 32
};

typedef struct reading {
    table *self;
    json_stream stream;

    /* Records repeat their keys in one order, so each is looked up once. */
    struct remembered {
        span key;
        column *target;
    } remembered[REMEMBERED_KEYS];
} reading;

static bool is_well_formed(const reading *job) {
    const json_stream *stream = &job->stream;
    if (!stream->problem)
        return true;
    const span rest = stream->rest;
    const excerpt there = excerpt_of(rest);
    return REFUSE_AT(job->self->source, stream->rest.at, "%s%s%s%s", stream->problem,
                     rest.length ? ", at '" : "", there.text, rest.length ? "'" : "");
}

static bool append(reading *job, column *to, json_item *value) {
    if (!json_finish(&job->stream, value))
        return is_well_formed(job);
    if (value->text.length > LONGEST_LINE)
        return REFUSE_AT(job->self->source, value->text.at,
                         "a value is longer than the limit of " LONGEST_LINE_IN_WORDS);
    return column_append(job->self, to, value->text);
}

static bool append_all(reading *job, column *to) {
    for (json_item value; json_next(&job->stream, &value);)
        if (!append(job, to, &value))
            return false;
    return is_well_formed(job);
}

static bool place(reading *job, span key, column **target) {
    const column_name name = table_name(job->self, key);
    return table_place(job->self, &name, key.at, target);
}

static bool refuse_twice(const reading *job, span key) {
    return REFUSE_AT(job->self->source, key.at, "%s is there twice", excerpt_of(key).text);
}

/* ---- Rows ------------------------------------------------------------------------------------ */

/* An array has a cell for each of the batch's rows. Anything else holds for them all. */
static bool read_batch_member(reading *job, column *to, json_item *member, size_t length) {
    const size_t rows = job->self->rows;
    if (to->count > rows)
        return refuse_twice(job, member->key);
    if (!column_pad(job->self, to, rows))
        return false;
    if (member->type == json_type_array)
        return append_all(job, to) &&
               (to->count - rows == length ||
                REFUSE_AT(job->self->source, member->key.at,
                          "'%s' has %zu values, and '%s' has %zu", to->name.text, to->count - rows,
                          job->self->columns[ROLE_VALUE].name.text, length));
    bool read = length > 0 ? append(job, to, member) : json_finish(&job->stream, member);
    for (size_t i = 1; read && i < length; i++)
        read = column_append(job->self, to, member->text);
    return read;
}

/* Reads a record again from `opened`, once its values have turned out to be an array. */
static bool read_batch(reading *job, const json_stream *opened, const char *start) {
    table *self = job->self;
    size_t length = 0;
    json_item member;
    while (json_next(&job->stream, &member) && json_finish(&job->stream, &member))
        length++;
    if (!is_well_formed(job))
        return false;
    job->stream = *opened;
    for (column *each = self->columns; each < self->columns + TABLE_COLUMNS; each++)
        each->count = each->count < self->rows ? each->count : self->rows;

    bool placed = false; /* by ids or an epoch */
    for (column *target; json_next(&job->stream, &member);) {
        if (!place(job, member.key, &target))
            return false;
        if (!target)
            json_finish(&job->stream, &member);
        else if (!read_batch_member(job, target, &member, length))
            return false;
        placed |= target && target != self->columns && target < &self->columns[TABLE_ROLES];
    }
    bool read = is_well_formed(job) &&
                (placed || REFUSE_AT(self->source, start,
                                     "'%s' is an array, and no ids or epoch beside it say of what",
                                     self->columns[ROLE_VALUE].name.text));
    for (self->rows += length; read && self->row_starts.count < self->rows;)
        read = column_append(self, &self->row_starts, (span){start, 0});
    return read;
}

static bool read_record(reading *job, const char *start) {
    table *self = job->self;
    const json_stream opened = job->stream;
    json_item member;
    for (size_t i = 0; json_next(&job->stream, &member); i++) {
        struct remembered *known = &job->remembered[i % REMEMBERED_KEYS];
        if (!span_equals(known->key, member.key) && !place(job, member.key, &known->target))
            return false;
        known->key = member.key;
        if (member.type == json_type_array && self->request.batches &&
            known->target == &self->columns[ROLE_VALUE])
            return read_batch(job, &opened, start);
        if (!known->target)
            json_finish(&job->stream, &member);
        else if (known->target->count > self->rows)
            return refuse_twice(job, member.key);
        else if (!column_pad(self, known->target, self->rows) ||
                 !append(job, known->target, &member))
            return false;
    }
    self->rows++;
    return is_well_formed(job) && column_append(self, &self->row_starts, (span){start, 0});
}

static bool read_inner_array(reading *job, const char *start) {
    table *self = job->self;
    column *values = table_place_values(self);
    if (!append_all(job, values))
        return false;
    const size_t length = values->count - self->rows;
    if (length == 0)
        return REFUSE_AT(self->source, start, "an array has no values");
    if (self->row_length && length != self->row_length)
        return REFUSE_AT(self->source, start, "an array has %zu values, and the one before has %zu",
                         length, self->row_length);
    self->row_length = length;
    self->rows = values->count;
    return true;
}

static bool read_row(reading *job, json_item *row) {
    if (row->type == json_type_object)
        return read_record(job, row->text.at);
    if (row->type == json_type_array)
        return read_inner_array(job, row->text.at);
    return append(
        job, job->self->rows++ ? &job->self->columns[ROLE_VALUE] : table_place_values(job->self),
        row);
}

static json_type kind_of(const json_item *value) {
    return json_is_container(value) ? value->type : json_type_double;
}

/* Reads the values of the open array, or of the whole text, as rows. */
static bool read_rows(reading *job) {
    json_item first = {0};
    for (json_item row; json_next(&job->stream, &row);) {
        if (!first.text.at)
            first = row;
        if (kind_of(&row) != kind_of(&first))
            return REFUSE_AT(
                job->self->source, row.text.at, "'%s' is not a row like those before it",
                excerpt_of(span_between(row.text.at, span_end(job->stream.rest))).text);
        if (!read_row(job, &row))
            return false;
    }
    if (!is_well_formed(job))
        return false;
    if (!first.text.at || table_has(job->self, ROLE_VALUE))
        return true;
    json_stream again = json_open(span_between(first.text.at, span_end(job->stream.rest)));
    json_next(&again, &first);
    json_finish(&again, &first);
    return table_lacks(job->self, ROLE_VALUE, first.text);
}

/* ---- Columns --------------------------------------------------------------------------------- */

/* The keys of the first column are the index, which is kept as a column without a name is. */
static bool read_indexed_column(reading *job, column *to) {
    table *self = job->self;
    column *index = &self->row_starts;
    const bool first = index->count == 0;
    for (json_item value; json_next(&job->stream, &value);) {
        if (value.key.length > LONGEST_LINE ||
            (!first && (to->count == index->count ||
                        !span_equals(value.key, table_cell(self, index, to->count)))))
            return REFUSE_AT(self->source, value.key.at, "the columns differ in their index, at %s",
                             excerpt_of(value.key).text);
        if ((first && !column_append(self, index, value.key)) || !append(job, to, &value))
            return false;
    }
    return is_well_formed(job);
}

static bool keep_index(table *self) {
    column *index;
    if (!table_place(self, &(column_name){"index"}, NULL, &index))
        return false;
    for (size_t row = index ? index->count : SIZE_MAX; row < self->row_starts.count; row++)
        if (!column_append(self, index, table_cell(self, &self->row_starts, row)))
            return false;
    return true;
}

/* Members of another type than the column of values describe the file, and are passed over. */
static bool read_columns(reading *job, json_type type) {
    table *self = job->self;
    const column *previous = NULL;
    for (json_item member; json_next(&job->stream, &member);) {
        column *target = NULL;
        if (member.type == type && !place(job, member.key, &target))
            return false;
        if (!target) {
            json_finish(&job->stream, &member);
            continue;
        }
        if (target->count > 0)
            return refuse_twice(job, member.key);
        if (!(type == json_type_array ? append_all(job, target) : read_indexed_column(job, target)))
            return false;
        if (previous && target->count != previous->count)
            return REFUSE_AT(self->source, member.key.at, "'%s' has %zu values, and '%s' has %zu",
                             target->name.text, target->count, previous->name.text,
                             previous->count);
        previous = target;
        self->rows = target->count;
    }
    return is_well_formed(job) && (type == json_type_array || keep_index(self)) &&
           (table_has(self, ROLE_VALUE) || table_lacks(self, ROLE_VALUE, self->source->text));
}

/* ---- Which it is ----------------------------------------------------------------------------- */

static bool holds_records(const json_item *member) {
    json_stream stream = json_open(member->text);
    json_item inner;
    return member->type == json_type_array && json_next(&stream, &inner) &&
           json_next(&stream, &inner) && inner.type == json_type_object;
}

/* The text is one object, which has just been opened. */
static bool read_object(reading *job) {
    json_stream ahead = job->stream;
    json_item records = {0};
    span more_records = {0};
    for (json_item member; json_next(&ahead, &member) && json_finish(&ahead, &member);) {
        const column_name name = table_name(job->self, member.key);
        if (json_is_container(&member) &&
            role_matches(&job->self->request.roles[ROLE_VALUE], &name))
            return read_columns(job, member.type);
        if (holds_records(&member) && records.text.at)
            more_records = member.key;
        else if (holds_records(&member))
            records = member;
    }
    if (more_records.at)
        return REFUSE_AT(job->self->source, more_records.at,
                         "both %s and %s hold records; keep one", excerpt_of(records.key).text,
                         excerpt_of(more_records).text);
    job->stream = json_open(records.text.at ? records.text : job->self->source->text);
    if (records.text.at)
        json_next(&job->stream, &records);
    return read_rows(job);
}

bool json_table_read(table *self) {
    reading job = {.self = self, .stream = json_open(self->source->text)};
    for (size_t i = 0; i < REMEMBERED_KEYS; i++)
        job.remembered[i].key = span_of("");
    json_item top;
    json_next(&job.stream, &top);
    const json_stream inside = job.stream;
    json_item second;
    const bool lines = json_finish(&job.stream, &top) && json_next(&job.stream, &second);
    if (!is_well_formed(&job))
        return false;
    job.stream = lines ? json_open(self->source->text) : inside;
    return lines || top.type == json_type_array ? read_rows(&job) : read_object(&job);
}
