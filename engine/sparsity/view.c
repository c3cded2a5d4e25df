#include "sparsity/view.h"

#include <string.h>

#include "base/dtype.h"
#include "base/smaller.h"
#include "sparsity/kernels.h"

/* The part of a block that lies in one tensor. */
typedef struct stretch {
    size_t tensor;
    size_t id;
    size_t count; /* 0 past the block's end */
} stretch;

static stretch stretch_at(const bh_weight_mask *mask, size_t block, size_t id) {
    const size_t end = block * BH_BLOCK + bh_block_length(&mask->domain, block);
    if (id == end)
        return (stretch){0};
    const size_t tensor = bh_shapes_locate(&mask->shapes, id);
    const bh_slot *slot = &mask->shapes.slots[tensor];
    return (stretch){tensor, id, bh_smaller(slot->first + slot->count, end) - id};
}

#define FOR_STRETCHES(part, mask, block)                                          \
    for (stretch(part) = stretch_at(mask, block, (block)*BH_BLOCK); (part).count; \
         (part) = stretch_at(mask, block, (part).id + (part).count))

static bh_bits bits_of(const bh_mask *bits, stretch part) {
    return (bh_bits){bits->words, part.id, part.count};
}

static bh_loan loan_of(const bh_weight_mask *mask, const bh_loan *loans, stretch part) {
    const bh_loan whole = loans[part.tensor];
    const size_t skipped = part.id - mask->shapes.slots[part.tensor].first;
    return (bh_loan){(char *)whole.values + skipped * bh_dtype_size(whole.dtype), whole.dtype};
}

/* ---- Columns --------------------------------------------------------------------------------- */

typedef struct view {
    bh_column column;
    const bh_weight_mask *mask;
    const bh_loan *loans;
} view;

static bh_column *new_view(const bh_column_kind *kind, const bh_weight_mask *mask,
                           const bh_loan *loans) {
    view *self = bh_column_new(&mask->domain, kind, sizeof *self);
    if (!self)
        return NULL;
    self->column.borrowed = loans != NULL;
    self->mask = mask;
    self->loans = loans;
    return &self->column;
}

static void read_values(const bh_column *column, size_t block, double *values) {
    const view *self = (const view *)column;
    FOR_STRETCHES(part, self->mask, block) {
        const bh_loan loan = loan_of(self->mask, self->loans, part);
        bh_tensor_kernels_of(column->domain)
            ->widen(loan.values, loan.dtype, bits_of(self->mask->bits, part),
                    values + part.id % BH_BLOCK);
    }
}

bh_column *bh_view_column(const bh_weight_mask *mask, const bh_loan *loans) {
    static const bh_column_kind kind = {.read = read_values};
    return new_view(&kind, mask, loans);
}

static void read_tensor_numbers(const bh_column *column, size_t block, double *values) {
    FOR_STRETCHES(part, ((const view *)column)->mask, block) {
        for (size_t i = 0; i < part.count; i++)
            values[part.id % BH_BLOCK + i] = (double)(part.tensor + 1);
    }
}

bh_column *bh_view_tensor_numbers(const bh_weight_mask *mask) {
    static const bh_column_kind kind = {.read = read_tensor_numbers};
    return new_view(&kind, mask, NULL);
}

/* ---- Passes ---------------------------------------------------------------------------------- */

/* The value of an encoding that a kernel has found. */
static double decode(bh_dtype dtype, uint64_t found) {
    union {
        uint16_t half;
        float single;
        double whole;
    } encoded;
    memcpy(&encoded, &found, sizeof encoded);
    double magnitude;
    bh_dtype_widen(dtype, &encoded, 0, 1, &magnitude);
    return magnitude;
}

typedef struct searching {
    const bh_weight_mask *mask;
    const bh_loan *loans;
    size_t found[BH_MAX_SLICES];
} searching;

static bool has_nan(const searching *search, stretch part) {
    const bh_weight_mask *mask = search->mask;
    const bh_loan loan = loan_of(mask, search->loans, part);
    const bh_tensor_kernels *kernels = bh_tensor_kernels_of(&mask->domain);
    return isnan(
        decode(loan.dtype, kernels->peak(loan.values, loan.dtype, bits_of(mask->bits, part))));
}

static size_t nan_in_block(const searching *search, size_t block) {
    FOR_STRETCHES(part, search->mask, block) {
        if (!has_nan(search, part))
            continue;
        for (stretch one = {part.tensor, part.id, 1}; one.id < part.id + part.count; one.id++)
            if (has_nan(search, one))
                return one.id;
    }
    return SIZE_MAX;
}

static void search_slice(void *job, bh_slice slice) {
    searching *search = job;
    size_t found = SIZE_MAX;
    for (size_t block = slice.first_block; block < slice.end_block && found == SIZE_MAX; block++)
        found = nan_in_block(search, block);
    search->found[slice.index] = found;
}

size_t bh_view_find_nan(const bh_weight_mask *mask, const bh_loan *loans) {
    searching search = {.mask = mask, .loans = loans};
    const size_t slices = bh_for_slices(&mask->domain, search_slice, &search);
    size_t first = SIZE_MAX;
    for (size_t slice = 0; slice < slices; slice++)
        first = bh_smaller(first, search.found[slice]);
    return first;
}

typedef struct cutting {
    const bh_weight_mask *mask;
    const bh_loan *loans;
    const bh_mask *kept;
    double peaks[BH_MAX_SLICES];
} cutting;

static double cut_block(const cutting *cut, size_t block) {
    const bh_weight_mask *mask = cut->mask;
    const bh_tensor_kernels *kernels = bh_tensor_kernels_of(&mask->domain);
    uint64_t going[BH_BLOCK_WORDS + 1] = {0};
    for (size_t i = 0; i < BH_BLOCK_WORDS; i++)
        going[i] = bh_mask_block(mask->bits, block)[i] & ~bh_mask_block(cut->kept, block)[i];
    double most = 0;
    FOR_STRETCHES(part, mask, block) {
        const bh_loan loan = loan_of(mask, cut->loans, part);
        const bh_bits gone = {going, part.id % BH_BLOCK, part.count};
        const uint64_t peak = kernels->cut(loan.values, loan.dtype, gone, bits_of(cut->kept, part));
        most = fmax(most, decode(loan.dtype, peak));
    }
    return most;
}

static void cut_slice(void *job, bh_slice slice) {
    cutting *cut = job;
    double most = 0;
    for (size_t block = slice.first_block; block < slice.end_block; block++)
        most = fmax(most, cut_block(cut, block));
    cut->peaks[slice.index] = most;
}

double bh_view_cut(const bh_weight_mask *mask, const bh_loan *loans, const bh_mask *kept) {
    cutting cut = {.mask = mask, .loans = loans, .kept = kept};
    const size_t slices = bh_for_slices(&mask->domain, cut_slice, &cut);
    double most = 0;
    for (size_t slice = 0; slice < slices; slice++)
        most = fmax(most, cut.peaks[slice]);
    return most;
}
