#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "store/container.h"

/* Keeps the first failure, and evaluates to false. The format's first argument is the name. */
#define REFUSE(reader, code, format, ...)                                                       \
    ((reader)->status == BH_OK &&                                                               \
     ((reader)->status = BH_FAIL((reader)->error, code, format, (reader)->name, ##__VA_ARGS__), \
      false))

bool bh_expect(bh_reader *reader, bool sensible) {
    if (!sensible)
        return REFUSE(reader, BH_ERROR_CHECKPOINT, "%s is damaged: its section %s makes no sense",
                      reader->tag);
    return reader->status == BH_OK;
}

bool bh_expect_bytes(bh_reader *reader, size_t size) {
    return bh_expect(reader, size <= reader->end - reader->at);
}

void bh_reader_lacks_memory(bh_reader *reader) {
    (void)REFUSE(reader, BH_ERROR_MEMORY, "out of memory while reading %s");
}

static bool fetch(bh_reader *reader, void *bytes, size_t size) {
    if (reader->file < 0) {
        memcpy(bytes, reader->buffer + reader->at, size);
        return true;
    }
    const ptrdiff_t got = bh_file_read_at(reader->file, reader->at, bytes, size);
    if (got < 0)
        return REFUSE(reader, BH_ERROR_FILE, "cannot read %s: %m");
    return (size_t)got == size ||
           REFUSE(reader, BH_ERROR_FILE, "%s shrank while it was being read");
}

bool bh_get_bytes(bh_reader *reader, void *bytes, size_t size) {
    if (bh_expect_bytes(reader, size) && fetch(reader, bytes, size)) {
        reader->at += size;
        return true;
    }
    memset(bytes, 0, size);
    return false;
}

uint64_t bh_get_word(bh_reader *reader) {
    uint64_t word;
    bh_get_bytes(reader, &word, sizeof word);
    return word;
}

uint64_t bh_get_at_most(bh_reader *reader, uint64_t most) {
    const uint64_t word = bh_get_word(reader);
    return bh_expect(reader, word <= most) ? word : 0;
}

double bh_get_real(bh_reader *reader) {
    double real;
    bh_get_bytes(reader, &real, sizeof real);
    return real;
}

char *bh_get_text(bh_reader *reader, size_t limit, size_t *size) {
    const uint64_t length = bh_get_word(reader);
    *size = 0;
    if (length == UINT64_MAX || !bh_expect(reader, length <= limit) ||
        !bh_expect_bytes(reader, length))
        return NULL;
    char *text = bh_alloc(reader->heap, length + 1);
    if (!bh_expect_memory(reader, text) || !bh_get_bytes(reader, text, length)) {
        bh_free(text);
        return NULL;
    }
    text[length] = '\0';
    *size = length;
    return text;
}

char *bh_get_string(bh_reader *reader, size_t limit) {
    size_t size;
    return bh_get_text(reader, limit, &size);
}

static bool has_tag(const bh_section_header *header, const char *tag) {
    return strncmp(header->tag, tag, BH_TAG_SIZE) == 0;
}

bool bh_reader_enter_optional(bh_reader *reader, const char *tag) {
    reader->tag = tag;
    for (size_t i = 0; i < reader->section_count; i++)
        if (has_tag(&reader->sections[i].header, tag)) {
            reader->at = reader->sections[i].start;
            reader->end = reader->at + reader->sections[i].header.size;
            return reader->status == BH_OK;
        }
    return false;
}

void bh_reader_enter(bh_reader *reader, const char *tag) {
    if (!bh_reader_enter_optional(reader, tag))
        (void)REFUSE(reader, BH_ERROR_CHECKPOINT, "%s is damaged: it has no section %s", tag);
}

/* ---- Opening --------------------------------------------------------------------------------- */

uint32_t bh_container_kind_of(const char *path) {
    int file = -1;
    size_t size = 0;
    bh_container_header header = {0};
    if (!path || bh_file_open(path, &file, &size, NULL) != BH_OK)
        return 0;
    (void)bh_file_read_at(file, 0, &header, sizeof header);
    close(file);
    return header.kind;
}

static const char *kind_name(uint32_t kind) {
    switch (kind) {
    case BH_CONTAINER_CHECKPOINT:
        return "a sample pruner's checkpoint";
    case BH_CONTAINER_MASK:
        return "a mask";
    case BH_CONTAINER_SPARSITY:
        return "a weight pruner's checkpoint";
    case BH_CONTAINER_MIX:
        return "a mixer's checkpoint";
    default:
        return "something else";
    }
}

static bool check_header(bh_reader *reader, bh_container_kind kind) {
    bh_container_header header = {0};
    const size_t present = reader->size < sizeof header ? reader->size : sizeof header;
    if (present == 0)
        return REFUSE(reader, BH_ERROR_CHECKPOINT, "%s is empty");
    if (!bh_get_bytes(reader, &header, present))
        return false;
    if (memcmp(header.magic, BH_MAGIC, present < 8 ? present : 8) != 0)
        return REFUSE(reader, BH_ERROR_CHECKPOINT, "%s is not a billhook checkpoint");
    if (reader->size < sizeof header + sizeof(uint64_t))
        return REFUSE(reader, BH_ERROR_CHECKPOINT, "%s is cut short: it has only %zu bytes",
                      reader->size);
    if (header.version > BH_FORMAT_VERSION)
        return REFUSE(reader, BH_ERROR_CHECKPOINT,
                      "%s is from a newer billhook: it has format version %u, and this one reads "
                      "up to %d",
                      header.version, BH_FORMAT_VERSION);
    if (header.size != reader->size)
        return REFUSE(reader, BH_ERROR_CHECKPOINT,
                      "%s %s: it has %zu bytes, and should have %" PRIu64,
                      header.size > reader->size ? "is cut short" : "has been altered",
                      reader->size, header.size);
    if (header.kind != kind)
        return REFUSE(reader, BH_ERROR_CHECKPOINT,
                      "%s is another kind of billhook file (kind %u): it holds %s", header.kind,
                      kind_name(header.kind));
    reader->version = header.version;
    return true;
}

static bool check_sum(bh_reader *reader) {
    char piece[32 << 10];
    bh_checksum checksum;
    bh_checksum_start(&checksum);
    reader->at = 0;
    for (size_t left = reader->size - sizeof(uint64_t); left > 0;) {
        const size_t size = left < sizeof piece ? left : sizeof piece;
        if (!bh_get_bytes(reader, piece, size))
            return false;
        bh_checksum_add(&checksum, piece, size);
        left -= size;
    }
    return bh_get_word(reader) == bh_checksum_value(&checksum) ||
           REFUSE(reader, BH_ERROR_CHECKPOINT, "%s is damaged or altered: its checksum is wrong");
}

static bool is_known(const bh_section_header *header, const bh_section *known) {
    while (known->tag && !has_tag(header, known->tag))
        known++;
    return known->tag != NULL;
}

static void list_sections(bh_reader *reader, const bh_section *known) {
    reader->at = sizeof(bh_container_header);
    reader->end = reader->size - sizeof(uint64_t);
    bh_section_header header;
    while (reader->at < reader->end && bh_get_bytes(reader, &header, sizeof header) &&
           bh_expect_bytes(reader, header.size)) {
        if (is_known(&header, known) &&
            bh_expect(reader, reader->section_count < BH_MAX_SECTIONS)) {
            reader->sections[reader->section_count].header = header;
            reader->sections[reader->section_count++].start = reader->at;
        } else if (header.tag[0] >= 'A' && header.tag[0] <= 'Z') {
            (void)REFUSE(reader, BH_ERROR_CHECKPOINT,
                         "%s is from a newer billhook: this one does not know its section %.8s",
                         header.tag);
        }
        reader->at += header.size;
    }
}

static bh_status check_container(bh_reader *reader, bh_contents known) {
    reader->tag = "list";
    reader->end = reader->size;
    if (check_header(reader, known.kind) && check_sum(reader))
        list_sections(reader, known.sections);
    return reader->status;
}

bh_status bh_reader_open_file(bh_reader *reader, bh_heap *heap, const char *path, bh_contents known,
                              bh_error *error) {
    *reader = (bh_reader){.heap = heap, .error = error, .name = path, .file = -1};
    if (!path)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the checkpoint's path is NULL");
    BH_TRY(bh_file_open(path, &reader->file, &reader->size, error));
    return check_container(reader, known);
}

bh_status bh_reader_open_buffer(bh_reader *reader, bh_heap *heap, const void *buffer, size_t size,
                                bh_contents known, bh_error *error) {
    *reader = (bh_reader){.heap = heap, .error = error, .name = "the checkpoint", .file = -1};
    reader->buffer = buffer;
    reader->size = buffer ? size : 0;
    return check_container(reader, known);
}

void bh_reader_close(bh_reader *reader) {
    if (reader->file >= 0)
        close(reader->file);
    reader->file = -1;
}
