#include "io/table/table.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "io/json.h"
#include "io/table/builder.h"
#include "message.h"

/* ---- Cells ----------------------------------------------------------------------------------- */

span table_unquote(const table *self, span cell, char *room) {
    cell = span_trim(cell);
    if (cell.length < 2 || cell.at[0] != '"' || span_end(cell)[-1] != '"')
        return cell;
    if (self->source->format == DOCUMENT_JSON)
        return span_trim((span){room, json_unquote(cell, room)});
    char *out = room;
    for (const char *at = cell.at + 1; at < span_end(cell) - 1; at++) {
        *out++ = *at;
        at += at[0] == '"' && at[1] == '"';
    }
    return span_trim(span_between(room, out));
}

size_t table_line(const table *self, size_t index, size_t row) {
    const column *of = &self->columns[index];
    if (!of->cells[row] && row < self->row_starts.count)
        of = &self->row_starts;
    return document_line(self->source, table_cell(self, of, row).at);
}

void table_error(const table *self, size_t index, size_t row, const char *complaint, ...) {
    char cause[512];
    va_list arguments;
    va_start(arguments, complaint);
    vsnprintf(cause, sizeof cause, complaint, arguments);
    va_end(arguments);
    const column *of = &self->columns[index];
    document_error(self->source, NULL, "line %zu (row %zu): %s is '%s', %s",
                   table_line(self, index, row), row + 1, of->name.text,
                   excerpt_of(span_trim(table_cell(self, of, row))).text, cause);
}

bool column_grow(const table *self, column *grown) {
    if (grown->count >= UINT32_MAX)
        return REFUSE_AT(self->source, NULL, "it has more rows than the limit of %u", UINT32_MAX);
    const size_t capacity =
        grown->capacity < UINT32_MAX / 2 ? 2 * grown->capacity + 64 : UINT32_MAX;
    uint64_t *cells = reallocarray(grown->cells, capacity, sizeof *cells);
    if (!cells)
        return FAIL("out of memory");
    grown->cells = cells;
    grown->capacity = capacity;
    return true;
}

bool column_pad(const table *self, column *padded, size_t count) {
    while (padded->count < count)
        if (!column_append(self, padded, (span){self->source->text.at, 0}))
            return false;
    return true;
}

/* ---- Names ----------------------------------------------------------------------------------- */

static column_name name_of(span text) {
    column_name name = {""};
    text = span_trim(text);
    for (size_t i = 0, length = 0; i < text.length && length < sizeof name.text - 1; i++) {
        const unsigned char next = (unsigned char)text.at[i];
        if (next > ' ' && next != '-')
            name.text[length++] = (char)tolower(next);
        else if (length > 0 && name.text[length - 1] != '_')
            name.text[length++] = '_';
    }
    return name;
}

column_name table_name(const table *self, span field) {
    char room[8 * sizeof(column_name)];
    field = span_trim(field);
    return name_of(field.length <= sizeof room ? table_unquote(self, field, room) : field);
}

static bool is_named(const column_name *name, span text) {
    return strcmp(name->text, name_of(text).text) == 0;
}

static bool is_declined(const column_role *role) {
    return role->picked && strcmp(role->picked, "none") == 0;
}

bool role_matches(const column_role *role, const column_name *name) {
    if (role->picked)
        return !is_declined(role) && is_named(name, span_of(role->picked));
    return span_is_among(span_of(name->text), role->names);
}

/* Takes the first name off a list that has commas between them. */
static span take_listed(const char **list) {
    const span name = {*list, strcspn(*list, ",")};
    *list += name.length + (*span_end(name) == ',');
    return name;
}

static bool is_wanted_other(const table_request *request, const column_name *name) {
    for (const char *list = request->only_others; list && *list;)
        if (is_named(name, take_listed(&list)))
            return true;
    return request->others && !request->only_others;
}

/* A name that a flag picks is taken from the role that has it by default. */
static size_t find_role(const table_request *request, const column_name *name) {
    size_t found = TABLE_ROLES;
    for (size_t i = 0; i < TABLE_ROLES; i++)
        if (role_matches(&request->roles[i], name) &&
            (found == TABLE_ROLES || !request->roles[found].picked))
            found = i;
    return found;
}

static column *place_other(table *self, const column_name *name) {
    column *others = &self->columns[TABLE_ROLES];
    for (size_t i = 0; i < self->other_count; i++)
        if (strcmp(others[i].name.text, name->text) == 0)
            return &others[i];
    if (self->other_count == TABLE_OTHERS) {
        self->too_many_others = true;
        return NULL;
    }
    others[self->other_count].name = *name;
    return &others[self->other_count++];
}

bool table_place(table *self, const column_name *name, const char *at, column **placed) {
    const size_t role = find_role(&self->request, name);
    *placed = NULL;
    if (!name->text[0])
        return true;
    if (role == TABLE_ROLES) {
        if (is_wanted_other(&self->request, name))
            *placed = place_other(self, name);
        return true;
    }
    *placed = &self->columns[role];
    if (table_has(self, role) && strcmp((*placed)->name.text, name->text) != 0)
        return REFUSE_AT(self->source, at, "there is both '%s' and '%s'; pick one with %s",
                         (*placed)->name.text, name->text, self->request.roles[role].flag);
    (*placed)->name = *name;
    return true;
}

column *table_place_values(table *self) {
    self->columns[ROLE_VALUE].name = name_of(span_of(self->request.roles[ROLE_VALUE].names[0]));
    return &self->columns[ROLE_VALUE];
}

bool table_lacks(const table *self, size_t role, span found) {
    const column_role *wanted = &self->request.roles[role];
    const char *second = wanted->picked ? NULL : wanted->names[1];
    return REFUSE_AT(self->source, found.at,
                     "no column is named '%s%s%s' in '%s'; pick one with %s%s",
                     wanted->picked ? wanted->picked : wanted->names[0], second ? "' or '" : "",
                     second ? second : "", excerpt_of(found).text, wanted->flag,
                     self->source->format == DOCUMENT_TEXT
                         ? ", or if the table has no header, name its columns with --header"
                         : "");
}

/* ---- Reading --------------------------------------------------------------------------------- */

static bool has_picked_columns(const table *self) {
    for (size_t i = 0; i < TABLE_ROLES; i++) {
        const column_role *role = &self->request.roles[i];
        if (role->picked && !is_declined(role) &&
            !is_named(&self->columns[i].name, span_of(role->picked)))
            return REFUSE_AT(self->source, NULL, "it has no column '%s' for %s", role->picked,
                             role->flag);
    }
    for (const char *list = self->request.only_others; list && *list;) {
        const span name = take_listed(&list);
        size_t index = 0;
        while (index < TABLE_COLUMNS && !is_named(&self->columns[index].name, name))
            index++;
        if (index == TABLE_COLUMNS && !self->too_many_others)
            return REFUSE_AT(self->source, NULL, "it has no column '%s'", excerpt_of(name).text);
    }
    return true;
}

bool table_read(table *self, const document *source, const table_request *request) {
    *self = (table){.source = source, .request = *request};
    if (!(source->format == DOCUMENT_JSON ? json_table_read(self) : delimited_read(self)))
        return false;
    if (self->rows == 0)
        return REFUSE_AT(source, NULL, "it has no rows of values");
    for (size_t i = 0; i < TABLE_COLUMNS; i++)
        if (table_has(self, i) && !column_pad(self, &self->columns[i], self->rows))
            return false;
    return has_picked_columns(self);
}

void table_free(table *self) {
    for (size_t i = 0; i < TABLE_COLUMNS; i++)
        free(self->columns[i].cells);
    free(self->row_starts.cells);
}
