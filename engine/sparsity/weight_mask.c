#include "sparsity/weight_mask.h"

#include <inttypes.h>
#include <string.h>

#include "base/dtype.h"
#include "base/error.h"
#include "base/sized.h"
#include "base/smaller.h"
#include "column/kernels.h"
#include "sparsity/kernels.h"

#define MASK "the mask"

/* ---- Making and freeing ---------------------------------------------------------------------- */

typedef struct held_mask {
    bh_heap heap;
    bh_weight_mask mask;
} held_mask;

void bh_weight_mask_close(bh_weight_mask *mask) {
    bh_mask_release(mask->bits);
    bh_shapes_close(&mask->shapes);
    *mask = (bh_weight_mask){0};
}

void bh_weight_mask_free(bh_weight_mask *mask) {
    if (!mask)
        return;
    bh_weight_mask_close(mask);
    bh_heap_owner_free((char *)mask - offsetof(held_mask, mask));
}

bh_status bh_weight_mask_make(bh_weight_mask_fill_fn fill, const void *job, bh_weight_mask **mask,
                              bh_error *error) {
    if (!mask)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the place for the new mask is NULL");
    *mask = NULL;
    held_mask *held = bh_heap_owner_new(sizeof *held);
    if (!held)
        return BH_FAIL_MEMORY(error, "making a mask");
    bh_status status = fill(&held->mask, &held->heap, job, error);
    if (status == BH_OK && !held->mask.bits)
        status = BH_FAIL_MEMORY(error, "making a mask");
    if (status == BH_OK)
        *mask = &held->mask;
    else
        bh_weight_mask_free(&held->mask);
    return status;
}

typedef struct listing {
    const bh_tensor *const *tensors;
    int64_t count;
} listing;

static bh_status fill_whole(bh_weight_mask *mask, bh_heap *heap, const void *job, bh_error *error) {
    const listing *list = job;
    BH_TRY(bh_tensors_check(list->tensors, list->count, error));
    BH_TRY(bh_shapes_begin(&mask->shapes, heap, (size_t)list->count, error));
    for (int64_t i = 0; i < list->count; i++) {
        bh_tensor tensor;
        BH_TRY(bh_tensor_read(&tensor, list->tensors[i], error));
        BH_TRY(bh_shapes_add(&mask->shapes, heap, &tensor, error));
    }
    BH_TRY(bh_shapes_seal(&mask->shapes, error));
    mask->domain = bh_domain_make(heap, mask->shapes.weights, 1, false);
    mask->bits = bh_mask_all(&mask->domain);
    return BH_OK;
}

bh_status bh_weight_mask_new(const bh_tensor *const *tensors, int64_t count, bh_weight_mask **mask,
                             bh_error *error) {
    return bh_weight_mask_make(fill_whole, &(listing){tensors, count}, mask, error);
}

static bh_status copy_shapes(bh_weight_mask *mask, bh_heap *heap, const bh_shapes *shapes,
                             bh_error *error) {
    mask->domain = bh_domain_make(heap, shapes->weights, 1, false);
    return bh_shapes_copy(&mask->shapes, heap, shapes, shapes->count, error);
}

static void copy_block(const void *bits, size_t block, uint64_t *words) {
    memcpy(words, bh_mask_block(bits, block), BH_BLOCK_WORDS * sizeof *words);
}

static bh_status fill_copy(bh_weight_mask *mask, bh_heap *heap, const void *job, bh_error *error) {
    const bh_weight_mask *original = job;
    if (!original)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the mask is NULL");
    BH_TRY(copy_shapes(mask, heap, &original->shapes, error));
    mask->bits = bh_mask_build(&mask->domain, copy_block, original->bits);
    return BH_OK;
}

bh_status bh_weight_mask_copy(const bh_weight_mask *original, bh_weight_mask **mask,
                              bh_error *error) {
    return bh_weight_mask_make(fill_copy, original, mask, error);
}

/* ---- Two masks ------------------------------------------------------------------------------- */

static bh_status check_fit(const bh_weight_mask *left, const bh_weight_mask *right,
                           bh_error *error) {
    if (!left || !right)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "a mask is NULL");
    return bh_shapes_fit(&left->shapes, "the first mask", &right->shapes, "the second mask", error);
}

/* The bits of the same tensor in a mask that fits. */
static bh_bits counterpart(const bh_weight_mask *mask, const bh_slot *slot) {
    (void)bh_shapes_find(&mask->shapes, MASK, slot->name, &slot, NULL);
    return bh_slot_bits(mask->bits, slot);
}

static uint64_t combine(bh_combination how, uint64_t left, uint64_t right) {
    if (how == BH_COMBINE_EITHER)
        return left | right;
    return how == BH_COMBINE_BOTH ? left & right : left & ~right;
}

bh_mask *bh_combined_bits(const bh_domain *domain, const bh_weight_mask *left,
                          const bh_weight_mask *right, bh_combination how) {
    bh_mask *result = bh_mask_none(domain);
    if (!result)
        return NULL;
    for (size_t i = 0; i < left->shapes.count; i++) {
        const bh_slot *slot = &left->shapes.slots[i];
        const bh_bits own = bh_slot_bits(left->bits, slot);
        const bh_bits other = counterpart(right, slot);
        for (size_t at = 0; at < slot->count; at += 64)
            bh_bits_set_word(result->words, bh_slot_bits(result, slot), at,
                             combine(how, bh_bits_word(own, at), bh_bits_word(other, at)));
    }
    bh_mask_seal(result);
    return result;
}

typedef struct combining {
    const bh_weight_mask *left;
    const bh_weight_mask *right;
    bh_combination how;
} combining;

static bh_status fill_combined(bh_weight_mask *mask, bh_heap *heap, const void *job,
                               bh_error *error) {
    const combining *pair = job;
    if ((unsigned)pair->how > BH_COMBINE_WITHOUT)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "unknown combination %d", (int)pair->how);
    BH_TRY(check_fit(pair->left, pair->right, error));
    BH_TRY(copy_shapes(mask, heap, &pair->left->shapes, error));
    mask->bits = bh_combined_bits(&mask->domain, pair->left, pair->right, pair->how);
    return BH_OK;
}

bh_status bh_weight_mask_combine(const bh_weight_mask *left, const bh_weight_mask *right,
                                 bh_combination how, bh_weight_mask **mask, bh_error *error) {
    return bh_weight_mask_make(fill_combined, &(combining){left, right, how}, mask, error);
}

bh_status bh_weight_mask_compare(const bh_weight_mask *left, const bh_weight_mask *right,
                                 const char *name, bh_overlap *overlap, bh_error *error) {
    BH_TRY(bh_sized_check(overlap, "bh_overlap", error));
    BH_TRY(check_fit(left, right, error));
    const bh_slot *slots = left->shapes.slots;
    if (name)
        BH_TRY(bh_shapes_find(&left->shapes, MASK, name, &slots, error));
    bh_overlap found = {0};
    for (size_t i = 0; i < (name ? 1 : left->shapes.count); i++) {
        const bh_bits own = bh_slot_bits(left->bits, &slots[i]);
        const bh_bits other = counterpart(right, &slots[i]);
        for (size_t at = 0; at < own.count; at += 64) {
            found.both += __builtin_popcountll(bh_bits_word(own, at) & bh_bits_word(other, at));
            found.either += __builtin_popcountll(bh_bits_word(own, at) | bh_bits_word(other, at));
        }
    }
    found.ratio = found.either > 0 ? (double)found.both / (double)found.either : 1;
    bh_sized_write(overlap, &found, sizeof found);
    return BH_OK;
}

/* ---- One tensor ------------------------------------------------------------------------------ */

static size_t members_between(const bh_mask *mask, size_t first, size_t end) {
    const bh_bits bits = {mask->words, first, end - first};
    size_t members = 0;
    for (size_t at = 0; at < bits.count; at += 64)
        members += (size_t)__builtin_popcountll(bh_bits_word(bits, at));
    return members;
}

size_t bh_slot_members(const bh_mask *bits, const bh_slot *slot) {
    const size_t end = slot->first + slot->count;
    size_t id = bh_smaller((slot->first + BH_BLOCK - 1) / BH_BLOCK * BH_BLOCK, end);
    size_t members = members_between(bits, slot->first, id);
    for (; id + BH_BLOCK <= end; id += BH_BLOCK)
        members += bits->domain->kernels->count_bits(bh_mask_block(bits, id / BH_BLOCK));
    return members + members_between(bits, id, end);
}

bh_status bh_weight_mask_info(const bh_weight_mask *mask, int64_t index, bh_mask_info *info,
                              bh_error *error) {
    BH_TRY(bh_sized_check(info, "bh_mask_info", error));
    const int64_t tensors = (int64_t)mask->shapes.count;
    if (index < BH_ALL_TENSORS || index >= tensors)
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "the mask has no tensor %" PRId64 ": they go from 0 to %" PRId64, index,
                       tensors - 1);
    bh_mask_info found = {.tensors = tensors,
                          .weights = (int64_t)mask->shapes.weights,
                          .remaining = (int64_t)mask->bits->count};
    if (index != BH_ALL_TENSORS) {
        const bh_slot *slot = &mask->shapes.slots[index];
        found = (bh_mask_info){
            .tensors = 1,
            .weights = (int64_t)slot->count,
            .remaining = (int64_t)bh_slot_members(mask->bits, slot),
            .name = slot->name,
            .shape = slot->shape,
            .dimensions = slot->dimensions,
        };
    }
    bh_sized_write(info, &found, sizeof found);
    return BH_OK;
}

static bh_status find_bits(const bh_weight_mask *mask, const char *name, const uint8_t *bytes,
                           size_t size, const bh_slot **found, bh_error *error) {
    const bh_slot *slot = NULL;
    BH_TRY(bh_shapes_find(&mask->shapes, MASK, name, &slot, error));
    if (size != (slot->count + 7) / 8)
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "the bits of tensor '%.200s' take %zu bytes, not %zu", name,
                       (slot->count + 7) / 8, size);
    if (!bytes && size > 0)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the bits of tensor '%.200s' are NULL", name);
    *found = slot;
    return BH_OK;
}

bh_status bh_weight_mask_read(const bh_weight_mask *mask, const char *name, uint8_t *bits,
                              size_t size, bh_error *error) {
    const bh_slot *slot = NULL;
    BH_TRY(find_bits(mask, name, bits, size, &slot, error));
    const bh_bits own = bh_slot_bits(mask->bits, slot);
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        const uint64_t word = bh_bits_word(own, 8 * at);
        memcpy(bits + at, &word, bh_smaller(size - at, sizeof word));
    }
    return BH_OK;
}

bh_status bh_weight_mask_write(bh_weight_mask *mask, const char *name, const uint8_t *bits,
                               size_t size, bh_error *error) {
    const bh_slot *slot = NULL;
    BH_TRY(find_bits(mask, name, bits, size, &slot, error));
    const bh_bits own = bh_slot_bits(mask->bits, slot);
    mask->bits->count -= bh_slot_members(mask->bits, slot);
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, bits + at, bh_smaller(size - at, sizeof word));
        bh_bits_set_word(mask->bits->words, own, 8 * at, word);
    }
    mask->bits->count += bh_slot_members(mask->bits, slot);
    return BH_OK;
}

bh_status bh_tensor_check_floats(const bh_tensor *tensor, size_t count, bh_error *error) {
    if (!bh_dtype_is_float(tensor->dtype))
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "tensor '%.200s' has the dtype %d, which is no floating-point type",
                       tensor->name, (int)tensor->dtype);
    if ((!tensor->values && count > 0) || (uintptr_t)tensor->values % bh_dtype_size(tensor->dtype))
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the values of tensor '%.200s' are %s",
                       tensor->name, tensor->values ? "not aligned for their type" : "NULL");
    return BH_OK;
}

static bh_status keep(const bh_weight_mask *mask, const bh_tensor *theirs, bool restoring,
                      const void *saved, bh_error *error) {
    bh_tensor tensor;
    const bh_slot *slot = NULL;
    BH_TRY(bh_shapes_match(&mask->shapes, MASK, theirs, &tensor, &slot, error));
    BH_TRY(bh_tensor_check_floats(&tensor, slot->count, error));
    if (slot->count == 0)
        return BH_OK;
    if (restoring && !saved)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the saved values of tensor '%.200s' are NULL",
                       tensor.name);
    bh_tensor_kernels_of(&mask->domain)
        ->keep(tensor.values, tensor.dtype, bh_slot_bits(mask->bits, slot), saved);
    return BH_OK;
}

bh_status bh_weight_mask_apply(const bh_weight_mask *mask, const bh_tensor *tensor,
                               bh_error *error) {
    return keep(mask, tensor, false, NULL, error);
}

bh_status bh_weight_mask_restore(const bh_weight_mask *mask, const bh_tensor *tensor,
                                 const void *saved, bh_error *error) {
    return keep(mask, tensor, true, saved, error);
}
