/* The header is the line that names the column of values and has a row of values under it. That
 * tells it from a title, and settles the separator without counting characters. */
#include "io/table/layout.h"

#include <ctype.h>

#include "io/table/builder.h"
#include "io/table/fields.h"
#include "io/table/numbers.h"
#include "message.h"

enum {
    SEARCHED_LINES = 100
};

/* A space is last, since it also stands between the words of a name or a title. */
static const char usual_separators[] = "\t;,| ";

bool is_decoration(span line) {
    line = span_trim(line);
    size_t strokes = 0;
    for (size_t i = 0; i < line.length && strchr("-=+|:,; \t", line.at[i]); i++) {
        strokes += line.at[i] == '-' || line.at[i] == '=';
        if (i + 1 == line.length)
            return strokes >= 3;
    }
    /* A spreadsheet's errors, such as #DIV/0!, start like a comment. */
    return span_starts(line, "#") && (line.length == 1 || !isupper((unsigned char)line.at[1]) ||
                                      memchr(line.at, ' ', line.length));
}

static span first_line(span text) {
    return take_line(&text);
}

static bool is_value(span field) {
    double value;
    number_style style = {0};
    return number_read(field, '.', &value, &style) || number_read(field, ',', &value, &style);
}

static bool names_values(const table *self, span line, char separator, layout *found) {
    *found = (layout){.separator = separator, .header = line, .header_separator = separator};
    bool named = false;
    size_t count = 0;
    for (field_reader reader = fields_open(line, separator); !reader.row_ended; count++) {
        const column_name name = table_name(self, fields_next(&reader));
        if (name.text[0])
            found->width = count + 1;
        if (!named && role_matches(&self->request.roles[ROLE_VALUE], &name)) {
            named = true;
            found->value_field = count;
        }
    }
    if (count == 1 && !self->request.text->separator)
        found->separator = NO_SEPARATOR;
    return named;
}

/* Whether `rest` starts with a row that fits the header. */
static bool fits(const layout *candidate, span rest) {
    field_reader reader = fields_open(rest, candidate->separator);
    size_t count = 0;
    for (; !reader.row_ended; count++) {
        const span field = fields_next(&reader);
        if (count == candidate->value_field && !is_value(field))
            return false;
    }
    return candidate->separator == ' ' ? count == candidate->width : count >= candidate->width;
}

static span separators_to_try(const table *self) {
    const char *given = &self->request.text->separator;
    return *given ? (span){given, 1} : span_of(usual_separators);
}

static bool is_header(const table *self, span line, layout *found) {
    if (span_starts(line, "# ")) /* as numpy.savetxt writes it */
        line = span_between(line.at + 2, span_end(line));
    const span separators = separators_to_try(self);
    for (size_t i = 0; i < separators.length; i++)
        if (names_values(self, line, separators.at[i], found))
            return true;
    return false;
}

static bool is_blank(span line) {
    line = span_trim(line);
    for (size_t i = 0; i < line.length; i++)
        if (!strchr(usual_separators, line.at[i]))
            return false;
    return true;
}

/* What the first lines of a text hold. */
typedef struct first_lines {
    span first;    /* from the first line that is neither blank nor decoration */
    layout header; /* the latest line that names the values */
    bool confirmed;
} first_lines;

static bool scan_first_lines(const table *self, span rest, first_lines *seen) {
    *seen = (first_lines){0};
    for (int lines = 0, numbers = 0; rest.length > 0 && lines < SEARCHED_LINES && numbers < 2;) {
        const span from = rest;
        const span line = take_line(&rest);
        if (line.length > LONGEST_LINE)
            return REFUSE_AT(self->source, line.at,
                             "it is longer than the limit of " LONGEST_LINE_IN_WORDS);
        if (is_blank(line))
            continue;
        lines += !is_decoration(line);
        if (!seen->first.at && !is_decoration(line))
            seen->first = from;
        seen->confirmed = seen->header.width && !is_decoration(line) && fits(&seen->header, from);
        if (seen->confirmed)
            break;
        layout candidate;
        if (is_header(self, line, &candidate)) {
            seen->header = candidate;
            seen->header.body = rest;
        }
        numbers += is_value(line);
    }
    return true;
}

/* Lines such as 0,5 and 1,25 and 2,75 are as likely to be ids with whole values. */
static bool may_start_with_ids(span rest) {
    size_t lines = 0;
    for (long previous = 0; rest.length > 0 && lines < SEARCHED_LINES;) {
        const span line = span_trim(take_line(&rest));
        long id = 0;
        size_t digits = 0;
        for (; digits < line.length && digits < 9 && isdigit((unsigned char)line.at[digits]);
             digits++)
            id = 10 * id + (line.at[digits] - '0');
        if (line.length == 0)
            continue;
        if (digits == line.length || !strchr(", ", line.at[digits]) ||
            (lines++ == 0 ? id > 1 : id != previous + 1))
            return false;
        previous = id;
    }
    return lines > 1;
}

/* pandas names a column 0 if it has no other name, and writes a value of zero as 0.0. */
static bool may_have_numbered_header(span body) {
    const span first = take_line(&body);
    const span second = take_line(&body);
    return span_equals(first, span_of("0")) && memchr(second.at, '.', second.length);
}

static bool lay_out_numbers(const table *self, span body, layout *found) {
    if (!self->request.text->skipped_lines && may_have_numbered_header(body))
        return REFUSE_AT(self->source, body.at,
                         "'0' may be a value or pandas' name for the column; give --header %s to "
                         "read it, or --skip-lines %zu to leave it",
                         self->request.roles[ROLE_VALUE].names[0],
                         document_line(self->source, body.at));
    const text_options *given = self->request.text;
    *found = (layout){(char)(given->separator ? given->separator : NO_SEPARATOR), .width = 1,
                      .body = body};
    return given->decimal == ',' || !may_start_with_ids(body) ||
           REFUSE_AT(self->source, body.at,
                     "'%s' may be one number or two columns; give --decimal comma, or name the "
                     "columns with --header",
                     excerpt_of(first_line(body)).text);
}

static bool lay_out_given_header(const table *self, span body, span first, layout *found) {
    const span header = span_of(self->request.text->header);
    if (!names_values(self, header, ',', found))
        return REFUSE_AT(self->source, NULL, "--header names no column '%s'; pick one with %s",
                         self->request.roles[ROLE_VALUE].names[0],
                         self->request.roles[ROLE_VALUE].flag);
    found->body = body;
    const span separators = separators_to_try(self);
    if (found->separator == NO_SEPARATOR)
        return true;
    for (size_t i = 0; i < separators.length; i++) {
        found->separator = separators.at[i];
        if (separators.length == 1 || fits(found, first))
            return true;
    }
    return REFUSE_AT(self->source, first.at, "'%s' is no row of the columns that --header names",
                     excerpt_of(first_line(first)).text);
}

bool layout_find(const table *self, layout *found) {
    const span text = self->source->text;
    first_lines seen;
    if (!scan_first_lines(self, text, &seen))
        return false;
    if (!seen.first.at)
        return REFUSE_AT(self->source, NULL, "it has no rows of values");
    if (self->request.text->header)
        return lay_out_given_header(self, text, seen.first, found);

    *found = seen.header;
    if (seen.confirmed)
        return true;
    if (is_value(first_line(seen.first)))
        return lay_out_numbers(self, seen.first, found);
    /* With a header that nothing fits, reading the rows will say what is wrong with them. */
    return (found->width && (found->separator != ' ' || self->request.text->separator)) ||
           table_lacks(self, ROLE_VALUE, first_line(seen.first));
}
