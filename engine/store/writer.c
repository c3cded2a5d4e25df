#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "store/container.h"

/* Large arrays go in pieces, so that each is still in cache when it is written after hashing. */
enum {
    PIECE = 256 << 10,
    GATHERED = 4096
};

/* With neither a file nor a buffer, it only counts. */
struct bh_writer {
    bh_checksum checksum;
    size_t size;
    char *buffer;
    int file;
    int write_errno;
    size_t waiting; /* small fields, gathered into one write */
    char gathered[GATHERED];
};

static void write_out(bh_writer *writer, const void *bytes, size_t size) {
    if (writer->write_errno == 0 && !bh_file_write(writer->file, bytes, size))
        writer->write_errno = errno;
}

static void flush(bh_writer *writer) {
    write_out(writer, writer->gathered, writer->waiting);
    writer->waiting = 0;
}

static void put_piece(bh_writer *writer, const void *bytes, size_t size) {
    bh_checksum_add(&writer->checksum, bytes, size);
    if (writer->buffer) {
        memcpy(writer->buffer, bytes, size);
        writer->buffer += size;
        return;
    }
    if (writer->waiting + size > GATHERED)
        flush(writer);
    if (size > GATHERED) {
        write_out(writer, bytes, size);
    } else {
        memcpy(writer->gathered + writer->waiting, bytes, size);
        writer->waiting += size;
    }
}

void bh_put_bytes(bh_writer *writer, const void *bytes, size_t size) {
    writer->size += size;
    for (size_t done = 0; (writer->buffer || writer->file >= 0) && done < size; done += PIECE)
        put_piece(writer, (const char *)bytes + done, size - done < PIECE ? size - done : PIECE);
}

void bh_put_word(bh_writer *writer, uint64_t word) {
    bh_put_bytes(writer, &word, sizeof word);
}

void bh_put_real(bh_writer *writer, double real) {
    bh_put_bytes(writer, &real, sizeof real);
}

void bh_put_text(bh_writer *writer, const char *text, size_t size) {
    bh_put_word(writer, text ? size : UINT64_MAX);
    bh_put_bytes(writer, text, text ? size : 0);
}

void bh_put_string(bh_writer *writer, const char *text) {
    bh_put_text(writer, text, text ? strlen(text) : 0);
}

static size_t payload_size(const bh_section *section, const void *subject) {
    bh_writer counter = {.file = -1};
    section->write(&counter, subject);
    return counter.size;
}

static bool is_present(const bh_section *section, const void *subject) {
    return !section->present || section->present(subject);
}

size_t bh_container_size(bh_contents contents) {
    size_t size = sizeof(bh_container_header) + sizeof(uint64_t);
    for (const bh_section *section = contents.sections; section->tag; section++)
        if (is_present(section, contents.subject))
            size += sizeof(bh_section_header) + payload_size(section, contents.subject);
    return size;
}

static void put_container(bh_writer *writer, bh_contents contents) {
    bh_container_header header = {
        .version = BH_FORMAT_VERSION,
        .kind = contents.kind,
        .size = bh_container_size(contents),
    };
    memcpy(header.magic, BH_MAGIC, sizeof header.magic);
    bh_checksum_start(&writer->checksum);
    bh_put_bytes(writer, &header, sizeof header);
    for (const bh_section *section = contents.sections; section->tag; section++) {
        if (!is_present(section, contents.subject))
            continue;
        bh_section_header heading = {.size = payload_size(section, contents.subject)};
        memcpy(heading.tag, section->tag, strnlen(section->tag, BH_TAG_SIZE));
        bh_put_bytes(writer, &heading, sizeof heading);
        section->write(writer, contents.subject);
    }
    bh_put_word(writer, bh_checksum_value(&writer->checksum));
}

void bh_container_to_buffer(bh_contents contents, void *buffer) {
    bh_writer writer = {.buffer = buffer, .file = -1};
    put_container(&writer, contents);
}

bh_status bh_container_to_file(bh_contents contents, const char *path, bh_error *error) {
    bh_replacement replacement;
    BH_TRY(bh_replacement_begin(&replacement, path, error));
    bh_writer writer = {.file = replacement.file};
    put_container(&writer, contents);
    flush(&writer);
    return bh_replacement_end(&replacement, writer.write_errno, error);
}

bh_status bh_container_offer(bh_contents contents, void *buffer, size_t capacity, size_t *size,
                             bh_error *error) {
    if (!size)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the place for the size is NULL");
    *size = bh_container_size(contents);
    if (!buffer)
        return BH_OK;
    if (capacity < *size)
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "the checkpoint needs %zu bytes, but the buffer has %zu", *size, capacity);
    bh_container_to_buffer(contents, buffer);
    return BH_OK;
}
