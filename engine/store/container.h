/* The container of every binary file that billhook stores. docs/formats.md has the format.
 *
 *     magic, version, kind, total size | (tag, size, payload)... | XXH3 of all that
 *
 * Writers and readers keep their first failure and do nothing after it, so the code that lists a
 * section's fields needs no check on each line. */
#ifndef BH_STORE_CONTAINER_H
#define BH_STORE_CONTAINER_H

#include "base/hash.h"
#include "base/heap.h"
#include "billhook.h"

#define BH_MAGIC "\x89\x42HK\r\n\x1a\n" /* as in PNG, any transfer as text breaks it */

enum {
    BH_FORMAT_VERSION = 1,
    BH_TAG_SIZE = 8,
    BH_MAX_SECTIONS = 64
};

typedef enum bh_container_kind {
    BH_CONTAINER_CHECKPOINT = 1,
    BH_CONTAINER_CHANGES = 2, /* sent between ranks, never stored */
    BH_CONTAINER_MASK = 3,
    BH_CONTAINER_SPARSITY = 4, /* a weight pruner's checkpoint */
    BH_CONTAINER_MIX = 5
} bh_container_kind;

typedef struct bh_container_header {
    char magic[8];
    uint32_t version;
    uint32_t kind;
    uint64_t size;
} bh_container_header;

/* A tag that starts with a capital must be understood. Others may be skipped by older releases. */
typedef struct bh_section_header {
    char tag[BH_TAG_SIZE]; /* padded with NULs */
    uint64_t size;
} bh_section_header;

/* ---- Writing --------------------------------------------------------------------------------- */

typedef struct bh_writer bh_writer;

typedef struct bh_section {
    const char *tag;
    void (*write)(bh_writer *writer, const void *subject); /* called more than once */
    bool (*present)(const void *subject);                  /* NULL if it always is */
} bh_section;

typedef struct bh_contents {
    bh_container_kind kind;
    const bh_section *sections; /* ends with a NULL tag */
    const void *subject;
} bh_contents;

size_t bh_container_size(bh_contents contents);
void bh_container_to_buffer(bh_contents contents, void *buffer);
bh_status bh_container_to_file(bh_contents contents, const char *path, bh_error *error);

/* Into a host's buffer, as bh_pruner_save_buffer describes. */
bh_status bh_container_offer(bh_contents contents, void *buffer, size_t capacity, size_t *size,
                             bh_error *error);

void bh_put_bytes(bh_writer *writer, const void *bytes, size_t size);
void bh_put_word(bh_writer *writer, uint64_t word);
void bh_put_real(bh_writer *writer, double real);
void bh_put_text(bh_writer *writer, const char *text, size_t size); /* or NULL */
void bh_put_string(bh_writer *writer, const char *text);            /* or NULL */

/* ---- Reading --------------------------------------------------------------------------------- */

typedef struct bh_reader {
    bh_heap *heap;
    bh_error *error;
    bh_status status;

    const char *name; /* for messages */
    int file;         /* -1 for a buffer */
    const char *buffer;
    size_t size;
    uint32_t version;

    struct {
        bh_section_header header;
        size_t start;
    } sections[BH_MAX_SECTIONS];
    size_t section_count;

    const char *tag; /* of the section being read, and what is left of it */
    size_t at;
    size_t end;
} bh_reader;

/* The kind that a file claims to be, or 0 if it does not say. */
uint32_t bh_container_kind_of(const char *path);

/* These check the whole container, in constant memory, and that `known` lists every section that
 * must be understood. A buffer must outlive its reader. Close the reader either way. */
bh_status bh_reader_open_file(bh_reader *reader, bh_heap *heap, const char *path, bh_contents known,
                              bh_error *error);
bh_status bh_reader_open_buffer(bh_reader *reader, bh_heap *heap, const void *buffer, size_t size,
                                bh_contents known, bh_error *error);
void bh_reader_close(bh_reader *reader);

/* Moves to the start of a section, which must be there. */
void bh_reader_enter(bh_reader *reader, const char *tag);

/* The same for one that may be absent. Returns whether it is there, and all is well so far. */
bool bh_reader_enter_optional(bh_reader *reader, const char *tag);

/* Each returns whether all is well so far. `bh_expect` fails the reader unless the section makes
 * sense, `bh_expect_bytes` unless it has that many left, and `bh_expect_memory` on NULL. */
bool bh_expect(bh_reader *reader, bool sensible);
bool bh_expect_bytes(bh_reader *reader, size_t size);

void bh_reader_lacks_memory(bh_reader *reader);

static inline bool bh_expect_memory(bh_reader *reader, const void *allocated) {
    if (!allocated)
        bh_reader_lacks_memory(reader);
    return allocated && reader->status == BH_OK;
}

/* After a failure these give zeros and NULL. */
bool bh_get_bytes(bh_reader *reader, void *bytes, size_t size);
uint64_t bh_get_word(bh_reader *reader);
uint64_t bh_get_at_most(bh_reader *reader, uint64_t most);
double bh_get_real(bh_reader *reader);
char *bh_get_text(bh_reader *reader, size_t limit, size_t *size); /* a bh_alloc block, or NULL */
char *bh_get_string(bh_reader *reader, size_t limit);

#endif
