#include "io/document.h"

#include <iconv.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "io/json.h"
#include "io/table/fields.h"
#include "message.h"

static span bytes_of(const mapped_file *file) {
    return (span){(const char *)file->bytes, file->size};
}

static bool is_npy(span bytes) {
    static const char magic[] = "\x93NUMPY";
    return strncmp(bytes.at, magic, bytes.length < 6 ? bytes.length : 6) == 0;
}

/* Such as "[1] warm-up", or a run's settings in braces: the line leaves nothing open, and what is
 * under it neither starts nor ends as JSON would. */
static bool starts_with_title(span text) {
    while (text.length > 0 && strchr(" \t\r\n", span_end(text)[-1]))
        text.length--;
    if (text.length == 0 || strchr("]}", span_end(text)[-1]))
        return false;
    span title = {0};
    span next = {0};
    while (title.length == 0 && text.length > 0)
        title = span_trim(take_line(&text));
    while (next.length == 0 && text.length > 0)
        next = span_trim(take_line(&text));
    if (next.length == 0 || strchr("[{", *next.at))
        return false;
    json_stream stream = json_open(title);
    for (json_item value; json_next(&stream, &value) && json_finish(&stream, &value);)
        continue;
    return !stream.problem || (stream.rest.length > 0 && !strchr("[{,", span_end(title)[-1]));
}

/* A title above a table may start with a bracket too. */
static bool is_json(span text) {
    json_stream stream = json_open(text);
    json_item value;
    if (!json_next(&stream, &value) || !json_is_container(&value) || starts_with_title(text))
        return false;
    return value.type == json_type_object || json_next(&stream, &value) || !stream.problem ||
           stream.rest.length == 0;
}

/* Whether text has ended in a line that will be refused. JSON is often one line of any length. */
static bool is_past_the_limit(const mapped_file *start) {
    const span bytes = bytes_of(start);
    const size_t tail = 4 * ((size_t)LONGEST_LINE + 1); /* UTF-32 has four bytes for one */
    if (bytes.length < tail || is_npy(bytes))
        return false;
    const char *from = span_end(bytes) - tail;
    const bool bracketed = memchr(bytes.at, '[', 64) || memchr(bytes.at, '{', 64);
    return !memchr(from, '\n', tail) && !memchr(from, '\r', tail) &&
           !(bracketed && memchr(from, ',', tail));
}

static bool is_no_container(const document *self) {
    static const char *const known[][2] = {
        {"PK\3\4", "it is a zip archive (.npz, .pt or .xlsx); write one array with numpy.save, or "
                   "save the table as CSV"},
        {"\x1f\x8b", "it is compressed; pipe it through zcat, and give - as the path"},
        {"PAR1\x15", "it is a Parquet file; save the table as CSV"},
        {"\x80", "it is a pickle; write the array with numpy.save"},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (span_starts(self->text, known[i][0]))
            return REFUSE_AT(self, NULL, "%s", known[i][1]);
    return true;
}

static const char *marked_encoding(span bytes) {
    if (bytes.length >= 4 &&
        (memcmp(bytes.at, "\xff\xfe\0\0", 4) == 0 || memcmp(bytes.at, "\0\0\xfe\xff", 4) == 0))
        return "UTF-32";
    return span_starts(bytes, "\xff\xfe") || span_starts(bytes, "\xfe\xff") ? "UTF-16" : NULL;
}

static bool decode(document *self, const char *encoding) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1)
        return REFUSE_AT(self, NULL, "the encoding '%s' is not known; iconv -l lists them",
                         encoding);

    char *in = (char *)self->file.bytes;
    size_t left = self->file.size;
    size_t room = 3 * left; /* what is not written to takes no memory */
    char *const decoded = malloc(room);
    char *out = decoded;
    const bool whole = decoded && iconv(converter, &in, &left, &out, &room) != (size_t)-1;
    iconv_close(converter);
    if (!decoded)
        return FAIL("out of memory");

    mapped_file_close(self->file);
    self->file = (mapped_file){(unsigned char *)decoded, (size_t)(out - decoded), .copied = true};
    self->text = bytes_of(&self->file);
    return whole || REFUSE_AT(self, out, "it is not valid %s", encoding);
}

bool document_adopt(document *self, mapped_file file, const char *name, const text_options *how) {
    *self = (document){name, DOCUMENT_NPY, file, .text = bytes_of(&file)};
    if (is_npy(self->text))
        return true;
    const char *encoding = how->encoding ? how->encoding : marked_encoding(self->text);
    if (!is_no_container(self) || (encoding && !decode(self, encoding)))
        return false;
    while (span_starts(self->text, BYTE_ORDER_MARK))
        self->text = span_without(self->text, BYTE_ORDER_MARK);
    if (memchr(self->text.at, '\0', self->text.length < 4 ? self->text.length : 4))
        return REFUSE_AT(self, NULL,
                         "it is neither a .npy file nor text in UTF-8; for UTF-16 without "
                         "a byte-order mark, give --encoding UTF-16LE or UTF-16BE");
    for (; (int64_t)self->skipped_lines < how->skipped_lines && self->text.length > 0;
         self->skipped_lines++)
        take_line(&self->text);
    /* Comments and Markdown's fences are no JSON, and that is what to tell of a file so named. */
    const bool annotated =
        strcasestr(name, ".json") && (span_starts(self->text, "/") || span_starts(self->text, "`"));
    self->format = annotated || is_json(self->text) ? DOCUMENT_JSON : DOCUMENT_TEXT;
    return true;
}

bool document_open(document *self, const char *path, const text_options *how) {
    *self = (document){0};
    mapped_file file;
    return mapped_file_open(&file, path, is_past_the_limit) &&
           document_adopt(self, file, mapped_file_name(path), how);
}

void document_close(document *self) {
    mapped_file_close(self->file);
}

bool document_is_unchanged(const document *self) {
    return mapped_file_is_unchanged(&self->file) ||
           REFUSE_AT(self, NULL, "it changed while it was in use; give a copy of it");
}

size_t document_line(const document *self, const char *at) {
    size_t line = 1 + self->skipped_lines;
    const char *end = span_end(self->text);
    for (const char *each = self->text.at; each < at; each++)
        line += *each == '\n' || (*each == '\r' && (each + 1 == end || each[1] != '\n'));
    return line;
}

void document_error(const document *self, const char *at, const char *format, ...) {
    char cause[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (at)
        say("cannot read %s: line %zu: %s", self->name, document_line(self, at), cause);
    else
        say("cannot read %s: %s", self->name, cause);
}

excerpt excerpt_of(span text) {
    excerpt shown = {""};
    size_t length = 0;
    for (; length < text.length && length < sizeof shown.text - sizeof "..."; length++) {
        if (text.at[length] == '\r' || text.at[length] == '\n')
            break;
        shown.text[length] = (char)(text.at[length] ? text.at[length] : '?');
    }
    if (length < text.length) {
        while (length > 0 && (text.at[length] & 0xc0) == 0x80) /* not within a character */
            length--;
        memcpy(shown.text + length, "...", sizeof "...");
    }
    return shown;
}
