#include "sparsity/scores.h"

#include <string.h>

#include "base/error.h"

static bh_status find_or_add(bh_scores *scores, const bh_weight_mask *mask, const char *name,
                             bh_score_column **found, bh_error *error) {
    size_t index = 0;
    while (index < scores->count && strcmp(scores->columns[index].name, name) != 0)
        index++;
    if (index == BH_MAX_SCORE_COLUMNS)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "cannot attach '%s': the limit is %d columns",
                       name, BH_MAX_SCORE_COLUMNS);
    bh_score_column *column = *found = &scores->columns[index];
    if (index < scores->count)
        return BH_OK;
    *column = (bh_score_column){
        .loans = bh_alloc_zeroed(mask->domain.heap, mask->shapes.count * sizeof(bh_loan))};
    if (!column->loans)
        return BH_FAIL_MEMORY(error, "attaching a column");
    memcpy(column->name, name, strlen(name) + 1);
    scores->count++;
    return BH_OK;
}

bh_status bh_scores_attach(bh_scores *scores, const bh_weight_mask *mask, const char *name,
                           const bh_tensor *part, bh_error *error) {
    if (!name || !name[0] || strlen(name) > BH_MAX_SCORE_NAME)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "a column needs a name of 1 to %d bytes",
                       BH_MAX_SCORE_NAME);
    bh_tensor tensor;
    const bh_slot *slot = NULL;
    BH_TRY(bh_shapes_match(&mask->shapes, "the pruned part of the model", part, &tensor, &slot,
                           error));
    BH_TRY(bh_tensor_check_floats(&tensor, 0, error));
    bh_score_column *column = NULL;
    BH_TRY(find_or_add(scores, mask, name, &column, error));

    bh_loan *loan = &column->loans[slot - mask->shapes.slots];
    column->lent -= loan->values != NULL;
    *loan = (bh_loan){tensor.values, tensor.dtype};
    column->lent += loan->values != NULL;
    if (column->lent == 0) {
        bh_free(column->loans);
        *column = scores->columns[--scores->count];
    }
    return BH_OK;
}

static bh_status check_column(const bh_score_column *column, const bh_weight_mask *mask,
                              bh_error *error) {
    const bh_shapes *shapes = &mask->shapes;
    for (size_t i = 0; i < shapes->count; i++)
        if (!column->loans[i].values && shapes->slots[i].count > 0)
            return BH_FAIL(error, BH_ERROR_ARGUMENT, "column '%s' has no part for tensor '%.200s'",
                           column->name, shapes->slots[i].name);
    const size_t id = bh_view_find_nan(mask, column->loans);
    if (id == SIZE_MAX)
        return BH_OK;
    const bh_slot *slot = &shapes->slots[bh_shapes_locate(shapes, id)];
    return BH_FAIL(error, BH_ERROR_ARGUMENT,
                   "cannot prune: column '%s' is NaN for weight %zu of tensor '%.200s'",
                   column->name, id - slot->first, slot->name);
}

bh_status bh_scores_check(const bh_scores *scores, const bh_weight_mask *mask, bh_error *error) {
    for (size_t i = 0; i < scores->count; i++)
        BH_TRY(check_column(&scores->columns[i], mask, error));
    return BH_OK;
}

void bh_scores_clear(bh_scores *scores) {
    while (scores->count > 0)
        bh_free(scores->columns[--scores->count].loans);
}
