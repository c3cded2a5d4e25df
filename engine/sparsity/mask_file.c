/* Masks in files and events. docs/formats.md has the formats. */
#include "base/error.h"
#include "sparsity/weight_mask.h"
#include "store/values.h"

void bh_put_weight_mask(bh_writer *writer, const bh_weight_mask *mask) {
    bh_put_shapes(writer, &mask->shapes);
    bh_put_mask(writer, mask->bits);
}

void bh_get_weight_mask(bh_reader *reader, bh_weight_mask *mask) {
    bh_reader_enter(reader, "MASK");
    bh_get_shapes(reader, &mask->shapes);
    if (!bh_expect_bytes(reader, (mask->shapes.weights + 7) / 8))
        return;
    mask->domain = bh_domain_make(reader->heap, mask->shapes.weights, 1, false);
    mask->bits = bh_get_mask(reader, &mask->domain);
}

static void put_mask(bh_writer *writer, const void *mask) {
    bh_put_weight_mask(writer, mask);
}

static bh_contents contents_of(const bh_weight_mask *mask) {
    static const bh_section sections[] = {{"MASK", put_mask, NULL}, {0}};
    return (bh_contents){BH_CONTAINER_MASK, sections, mask};
}

bh_status bh_weight_mask_save(const bh_weight_mask *mask, const char *path, bh_error *error) {
    if (!path || !path[0])
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "a mask file needs a path");
    return bh_container_to_file(contents_of(mask), path, error);
}

bh_status bh_weight_mask_save_buffer(const bh_weight_mask *mask, void *buffer, size_t capacity,
                                     size_t *size, bh_error *error) {
    return bh_container_offer(contents_of(mask), buffer, capacity, size, error);
}

/* Goes on from opening the reader, which gave `status`. */
static bh_status read_mask(bh_reader *reader, bh_status status, bh_weight_mask *mask) {
    if (status == BH_OK) {
        bh_get_weight_mask(reader, mask);
        status = reader->status;
    }
    bh_reader_close(reader);
    return status;
}

static bh_status fill_from_file(bh_weight_mask *mask, bh_heap *heap, const void *path,
                                bh_error *error) {
    bh_reader reader;
    return read_mask(&reader, bh_reader_open_file(&reader, heap, path, contents_of(NULL), error),
                     mask);
}

bh_status bh_weight_mask_load(const char *path, bh_weight_mask **mask, bh_error *error) {
    return bh_weight_mask_make(fill_from_file, path, mask, error);
}

typedef struct bytes {
    const void *start;
    size_t size;
} bytes;

static bh_status fill_from_buffer(bh_weight_mask *mask, bh_heap *heap, const void *job,
                                  bh_error *error) {
    const bytes *saved = job;
    bh_reader reader;
    const bh_status opened =
        bh_reader_open_buffer(&reader, heap, saved->start, saved->size, contents_of(NULL), error);
    return read_mask(&reader, opened, mask);
}

bh_status bh_weight_mask_load_buffer(const void *buffer, size_t size, bh_weight_mask **mask,
                                     bh_error *error) {
    return bh_weight_mask_make(fill_from_buffer, &(bytes){buffer, size}, mask, error);
}

/* ---- Describing ------------------------------------------------------------------------------ */

void bh_event_share(bh_event *event, size_t weights, size_t remaining) {
    bh_event_count(event, "weights", weights);
    bh_event_count(event, "remaining", remaining);
    bh_event_number(event, "share", (double)remaining / (double)weights);
}

void bh_event_tensors(bh_event *event, const bh_weight_mask *mask) {
    bh_event_open(event, "tensors", '[');
    for (size_t i = 0; i < mask->shapes.count && !event->dropped; i++) {
        const bh_slot *slot = &mask->shapes.slots[i];
        bh_event_open(event, NULL, '{');
        bh_event_string(event, "name", slot->name);
        bh_event_open(event, "shape", '[');
        for (int32_t axis = 0; axis < slot->dimensions; axis++)
            bh_event_count(event, NULL, (uint64_t)slot->shape[axis]);
        bh_event_close(event, ']');
        bh_event_count(event, "weights", slot->count);
        bh_event_count(event, "remaining", bh_slot_members(mask->bits, slot));
        bh_event_close(event, '}');
    }
    bh_event_close(event, ']');
}

void bh_event_mask(bh_event *event, const bh_weight_mask *mask) {
    bh_event_share(event, mask->shapes.weights, mask->bits->count);
    bh_event_hash(event, "mask_digest", bh_mask_hash(0, mask->bits));
    bh_event_tensors(event, mask);
}

bh_status bh_weight_mask_describe(const char *path, bh_events *events, bh_error *error) {
    bh_weight_mask mask = {0};
    bh_reader reader;
    bh_status status = read_mask(
        &reader, bh_reader_open_file(&reader, events->heap, path, contents_of(NULL), error), &mask);
    if (status == BH_OK) {
        bh_event event = bh_event_begin_plain(events);
        bh_event_string(&event, "kind", "mask");
        bh_event_count(&event, "format", reader.version);
        bh_event_count(&event, "bytes", reader.size);
        bh_event_mask(&event, &mask);
        bh_event_end(&event);
        if (event.dropped)
            status = BH_FAIL_MEMORY(error, "describing the mask");
    }
    bh_weight_mask_close(&mask);
    return status;
}
