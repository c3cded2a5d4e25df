#include "sparsity/shapes.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/sized.h"

/* ---- A host's tensors ------------------------------------------------------------------------ */

/* More than BH_MAX_WEIGHTS if there are too many, or a length is negative. */
static size_t weights_in(const bh_tensor *tensor) {
    double weights = 1; /* exact as far as the limit, and cannot wrap around */
    for (int32_t i = 0; i < tensor->dimensions; i++) {
        if (tensor->shape[i] < 0)
            return SIZE_MAX;
        weights *= (double)tensor->shape[i];
    }
    return weights <= (double)BH_MAX_WEIGHTS ? (size_t)weights : SIZE_MAX;
}

typedef struct shape_text {
    char text[BH_MAX_DIMENSIONS * sizeof "-9223372036854775808, " + 2];
} shape_text;

static shape_text show_shape(const bh_tensor *tensor) {
    shape_text shown = {"["};
    char *end = shown.text + 1;
    for (int32_t i = 0; i < tensor->dimensions; i++)
        end += sprintf(end, "%s%" PRId64, i ? ", " : "", tensor->shape[i]);
    *end = ']';
    return shown;
}

bh_status bh_tensor_read(bh_tensor *tensor, const bh_tensor *theirs, bh_error *error) {
    *tensor = (bh_tensor)BH_TENSOR_INIT;
    BH_TRY(bh_sized_read(tensor, sizeof *tensor, theirs, "bh_tensor", error));
    const char *name = tensor->name;
    if (!name || !name[0] || strnlen(name, BH_MAX_TENSOR_NAME + 1) > BH_MAX_TENSOR_NAME)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "a tensor needs a name of 1 to %d bytes",
                       BH_MAX_TENSOR_NAME);
    if (tensor->dimensions < 0 || tensor->dimensions > BH_MAX_DIMENSIONS)
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "tensor '%.200s' must have 0 to %d dimensions, not %d", name,
                       BH_MAX_DIMENSIONS, tensor->dimensions);
    if (tensor->dimensions > 0 && !tensor->shape)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the shape of tensor '%.200s' is NULL", name);
    if (weights_in(tensor) == SIZE_MAX)
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "tensor '%.200s' has the shape %s, which is negative or over the limit of "
                       "2^40 weights",
                       name, show_shape(tensor).text);
    return BH_OK;
}

bh_status bh_tensors_check(const bh_tensor *const *tensors, int64_t count, bh_error *error) {
    if (count < 1 || count > BH_MAX_TENSORS)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "there must be 1 to %d tensors, not %" PRId64,
                       BH_MAX_TENSORS, count);
    return tensors ? BH_OK : BH_FAIL(error, BH_ERROR_ARGUMENT, "the list of tensors is NULL");
}

static bh_tensor as_tensor(const bh_slot *slot) {
    return (bh_tensor){.name = slot->name, .shape = slot->shape, .dimensions = slot->dimensions};
}

/* ---- Building -------------------------------------------------------------------------------- */

bh_status bh_shapes_begin(bh_shapes *shapes, bh_heap *heap, size_t room, bh_error *error) {
    *shapes = (bh_shapes){
        .slots = bh_alloc(heap, room * sizeof(bh_slot)),
        .by_name = (const bh_slot **)bh_alloc(heap, room * sizeof(bh_slot *)),
    };
    return shapes->slots && shapes->by_name ? BH_OK : BH_FAIL_MEMORY(error, "listing the tensors");
}

bh_status bh_shapes_add(bh_shapes *shapes, bh_heap *heap, const bh_tensor *tensor,
                        bh_error *error) {
    const size_t count = weights_in(tensor);
    if (count > BH_MAX_WEIGHTS - shapes->weights)
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "with '%.200s', the tensors are over the limit of 2^40 weights",
                       tensor->name);
    bh_slot *slot = &shapes->slots[shapes->count];
    *slot = (bh_slot){
        bh_copy_string(heap, tensor->name), shapes->weights, count, tensor->dimensions, {0}};
    if (!slot->name)
        return BH_FAIL_MEMORY(error, "listing the tensors");
    for (int32_t i = 0; i < tensor->dimensions; i++)
        slot->shape[i] = tensor->shape[i];
    shapes->by_name[shapes->count++] = slot;
    shapes->weights += count;
    return BH_OK;
}

static int by_name(const void *left, const void *right) {
    return strcmp((*(const bh_slot *const *)left)->name, (*(const bh_slot *const *)right)->name);
}

bh_status bh_shapes_seal(bh_shapes *shapes, bh_error *error) {
    if (shapes->weights == 0)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the tensors hold no weights");
    qsort((void *)shapes->by_name, shapes->count, sizeof(bh_slot *), by_name);
    for (size_t i = 1; i < shapes->count; i++)
        if (strcmp(shapes->by_name[i - 1]->name, shapes->by_name[i]->name) == 0)
            return BH_FAIL(error, BH_ERROR_ARGUMENT, "two tensors have the name '%.200s'",
                           shapes->by_name[i]->name);
    return BH_OK;
}

bh_status bh_shapes_copy(bh_shapes *shapes, bh_heap *heap, const bh_shapes *original, size_t count,
                         bh_error *error) {
    BH_TRY(bh_shapes_begin(shapes, heap, count, error));
    for (size_t i = 0; i < count; i++) {
        const bh_tensor tensor = as_tensor(&original->slots[i]);
        BH_TRY(bh_shapes_add(shapes, heap, &tensor, error));
    }
    return bh_shapes_seal(shapes, error);
}

void bh_shapes_close(bh_shapes *shapes) {
    for (size_t i = 0; i < shapes->count; i++)
        bh_free(shapes->slots[i].name);
    bh_free(shapes->slots);
    bh_free((void *)shapes->by_name);
    *shapes = (bh_shapes){0};
}

/* ---- Finding --------------------------------------------------------------------------------- */

bh_status bh_shapes_find(const bh_shapes *shapes, const char *owner, const char *name,
                         const bh_slot **slot, bh_error *error) {
    if (!name)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the tensor's name is NULL");
    const bh_slot *sought = &(bh_slot){.name = (char *)name};
    const bh_slot *const *found =
        (const bh_slot *const *)bsearch((const void *)&sought, (const void *)shapes->by_name,
                                        shapes->count, sizeof(bh_slot *), by_name);
    if (!found)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "%s has no tensor '%.200s'", owner, name);
    *slot = *found;
    return BH_OK;
}

static bh_status find_shaped(const bh_shapes *shapes, const char *owner, const bh_tensor *tensor,
                             const bh_slot **slot, bh_error *error) {
    BH_TRY(bh_shapes_find(shapes, owner, tensor->name, slot, error));
    const bh_tensor known = as_tensor(*slot);
    bool same = known.dimensions == tensor->dimensions;
    for (int32_t i = 0; same && i < known.dimensions; i++)
        same = known.shape[i] == tensor->shape[i];
    if (!same)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "in %s, tensor '%.200s' has the shape %s, not %s",
                       owner, tensor->name, show_shape(&known).text, show_shape(tensor).text);
    return BH_OK;
}

bh_status bh_shapes_match(const bh_shapes *shapes, const char *owner, const bh_tensor *theirs,
                          bh_tensor *tensor, const bh_slot **slot, bh_error *error) {
    BH_TRY(bh_tensor_read(tensor, theirs, error));
    return find_shaped(shapes, owner, tensor, slot, error);
}

static bh_status check_holds(const bh_shapes *shapes, const char *owner, const bh_shapes *part,
                             bh_error *error) {
    for (size_t i = 0; i < part->count; i++) {
        const bh_tensor tensor = as_tensor(&part->slots[i]);
        const bh_slot *slot = NULL;
        BH_TRY(find_shaped(shapes, owner, &tensor, &slot, error));
    }
    return BH_OK;
}

bh_status bh_shapes_fit(const bh_shapes *left, const char *left_owner, const bh_shapes *right,
                        const char *right_owner, bh_error *error) {
    BH_TRY(check_holds(right, right_owner, left, error));
    return check_holds(left, left_owner, right, error);
}

size_t bh_shapes_locate(const bh_shapes *shapes, size_t id) {
    size_t low = 0;
    for (size_t high = shapes->count - 1; low < high;) {
        const size_t middle = (low + high + 1) / 2;
        if (shapes->slots[middle].first <= id)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

uint64_t bh_shapes_hash(const bh_shapes *shapes) {
    uint64_t hash = 0;
    for (size_t i = 0; i < shapes->count; i++) {
        const bh_slot *slot = &shapes->slots[i];
        hash = bh_hash(bh_hash_string(hash, slot->name), slot->shape,
                       (size_t)slot->dimensions * sizeof *slot->shape);
    }
    return hash;
}

/* ---- In a container -------------------------------------------------------------------------- */

void bh_put_shapes(bh_writer *writer, const bh_shapes *shapes) {
    bh_put_word(writer, shapes->count);
    for (size_t i = 0; i < shapes->count; i++) {
        const bh_slot *slot = &shapes->slots[i];
        bh_put_string(writer, slot->name);
        bh_put_word(writer, (uint64_t)slot->dimensions);
        bh_put_bytes(writer, slot->shape, (size_t)slot->dimensions * sizeof *slot->shape);
    }
}

/* Makes the outcome of a step in building the reader's. */
static bool expect_built(bh_reader *reader, bh_status status) {
    if (status == BH_ERROR_MEMORY)
        bh_reader_lacks_memory(reader);
    return bh_expect(reader, status == BH_OK);
}

static bool get_slot(bh_reader *reader, bh_shapes *shapes) {
    char name[BH_MAX_TENSOR_NAME + 1];
    int64_t shape[BH_MAX_DIMENSIONS];
    bh_tensor tensor = {.name = name, .shape = shape};
    const size_t size = bh_get_at_most(reader, BH_MAX_TENSOR_NAME);
    bh_get_bytes(reader, name, size);
    name[size] = '\0';
    tensor.dimensions = (int32_t)bh_get_at_most(reader, BH_MAX_DIMENSIONS);
    bh_get_bytes(reader, shape, (size_t)tensor.dimensions * sizeof *shape);
    return bh_expect(reader, size > 0 && strlen(name) == size) &&
           expect_built(reader, bh_shapes_add(shapes, reader->heap, &tensor, NULL));
}

void bh_get_shapes(bh_reader *reader, bh_shapes *shapes) {
    const size_t count = bh_get_at_most(reader, BH_MAX_TENSORS);
    bool sound = bh_expect_bytes(reader, count * 2 * sizeof(uint64_t)) &&
                 expect_built(reader, bh_shapes_begin(shapes, reader->heap, count, NULL));
    for (size_t i = 0; sound && i < count; i++)
        sound = get_slot(reader, shapes);
    if (sound)
        expect_built(reader, bh_shapes_seal(shapes, NULL));
}
