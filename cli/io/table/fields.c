#include "io/table/fields.h"

field_reader fields_open(span text, char separator) {
    return (field_reader){.at = text.at, .end = span_end(text), .separator = separator};
}

static bool is_line_end(char byte) {
    return byte == '\n' || byte == '\r';
}

static const char *after_line_end(const char *at, const char *end) {
    at += at < end && *at == '\r';
    return at + (at < end && *at == '\n');
}

static const char *after_blanks(const field_reader *reader, const char *at) {
    while (at < reader->end && (*at == ' ' || (*at == '\t' && reader->separator != '\t')))
        at++;
    return at;
}

static const char *plain_end(const field_reader *reader, const char *at) {
    const char separator = reader->separator;
    const char also = (char)(separator == ' ' ? '\t' : separator);
    while (at < reader->end && *at != separator && *at != also && !is_line_end(*at))
        at++;
    return at;
}

/* Just past the closing quote, or NULL. */
static const char *after_quotes(const char *opening, const char *end) {
    for (const char *at = opening + 1; (at = memchr(at, '"', (size_t)(end - at))); at++)
        if (++at == end || *at != '"')
            return at;
    return NULL;
}

static const char *quoted_end(field_reader *reader, const char *opening) {
    const char *closed = after_quotes(opening, reader->end);
    if (!closed) {
        reader->problem = "a quote is opened and never closed";
        return reader->end;
    }
    const char *end = plain_end(reader, closed);
    if (span_trim(span_between(closed, end)).length == 0)
        return end;
    /* Text that merely starts with a quotation, in a file whose writer quotes nothing. */
    if (plain_end(reader, opening) != end && reader->separator != ' ')
        reader->problem = "a quoted field goes on after its closing quote";
    return end;
}

span fields_next(field_reader *reader) {
    const char *start = after_blanks(reader, reader->at);
    const bool quoted = start < reader->end && *start == '"';
    const char *end = quoted ? quoted_end(reader, start) : plain_end(reader, start);
    const bool spaced = reader->separator == ' ';
    const char *next = spaced ? after_blanks(reader, end) : end;
    reader->row_ended = next == reader->end || is_line_end(*next);
    reader->at = reader->row_ended ? after_line_end(next, reader->end) : next + !spaced;
    return span_between(start, end);
}

span take_line(span *text) {
    const field_reader reader = fields_open(*text, NO_SEPARATOR);
    const span line = span_between(text->at, plain_end(&reader, text->at));
    *text = span_between(after_line_end(span_end(line), reader.end), reader.end);
    return line;
}
