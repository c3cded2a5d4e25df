/* Packing an epoch's samples, and reading the schedule. */
#include "pack/packer.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/sized.h"

static bool has(const uint64_t *members, size_t id) {
    return !members || (members[id / 64] >> id % 64 & 1);
}

bool bh_packer_gather(bh_packer *packer, const uint64_t *members, bh_gathered *gathered) {
    const size_t groups = packer->recipe.groups;
    /* Counts go two places up, so that filling each group moves its start into place. */
    size_t *starts = bh_alloc_zeroed(&packer->heap, (groups + 2) * sizeof *starts);
    *gathered = (bh_gathered){.starts = starts};
    if (!starts)
        return false;
    for (size_t id = 0; id < packer->samples; id++)
        starts[2 + (packer->groups ? packer->groups[id] : 0)] += has(members, id);
    for (size_t group = 0; group < groups; group++)
        starts[group + 2] += starts[group + 1];
    gathered->pieces = bh_alloc(&packer->heap, starts[groups + 1] * sizeof(bh_piece));
    for (size_t id = 0; gathered->pieces && id < packer->samples; id++)
        if (has(members, id))
            gathered->pieces[starts[1 + (packer->groups ? packer->groups[id] : 0)]++] =
                (bh_piece){(uint32_t)id, packer->tokens[id], packer->tiles ? packer->tiles[id] : 0,
                           BH_NO_PIECE};
    return gathered->pieces;
}

void bh_gathered_clear(bh_gathered *gathered) {
    bh_free(gathered->pieces);
    bh_free(gathered->starts);
}

static bh_status require_limits(const bh_packer *packer, bh_error *error) {
    const bh_recipe *recipe = &packer->recipe;
    for (size_t group = 0; recipe->method != BH_PACK_PADDED && group < recipe->groups; group++)
        if (recipe->limits[group].tokens == 0)
            return recipe->groups == 1
                       ? BH_FAIL(error, BH_ERROR_ARGUMENT,
                                 "packing needs max_tokens: set it, or search for it")
                       : BH_FAIL(error, BH_ERROR_ARGUMENT,
                                 "group %s has no max_tokens: set it, or search for it",
                                 packer->labels[group].text);
    return BH_OK;
}

bh_status bh_packer_lay_out(bh_packer *packer, int64_t epoch, const uint64_t *members,
                            bh_layout *layout, bh_error *error) {
    *layout = (bh_layout){0};
    BH_TRY(require_limits(packer, error));
    const bh_key key = bh_packer_key(packer, epoch);
    bh_gathered gathered;
    const bool made = bh_packer_gather(packer, members, &gathered) &&
                      bh_layout_make(layout, &packer->heap, &packer->recipe, gathered.pieces,
                                     gathered.starts, key);
    bh_gathered_clear(&gathered);
    return made ? BH_OK : BH_FAIL_MEMORY(error, "packing");
}

void bh_packer_adopt(bh_packer *packer, bh_layout *layout, bh_packing *packing) {
    bh_layout_clear(&packer->layout);
    packer->layout = *layout;
    *layout = (bh_layout){0};
    packer->layout.summary.peak_memory_bytes = (int64_t)packer->heap.peak_bytes;
    if (packing)
        bh_sized_write(packing, &packer->layout.summary, sizeof(bh_packing));
}

static bh_status mark(bh_packer *packer, const int64_t *ids, int64_t count, uint64_t **members) {
    if (count < 0)
        return BH_FAIL(&packer->error, BH_ERROR_ARGUMENT, "cannot pack %" PRId64 " samples", count);
    *members = bh_alloc_zeroed(&packer->heap, (packer->samples + 63) / 64 * sizeof(uint64_t));
    if (!*members)
        return BH_FAIL_MEMORY(&packer->error, "packing");
    for (int64_t i = 0; i < count; i++) {
        const size_t id = (size_t)ids[i];
        if (id >= packer->samples)
            return BH_FAIL(&packer->error, BH_ERROR_ARGUMENT,
                           "cannot pack id %" PRId64 ": there are %zu samples", ids[i],
                           packer->samples);
        if (has(*members, id))
            return BH_FAIL(&packer->error, BH_ERROR_ARGUMENT, "cannot pack id %zu twice", id);
        (*members)[id / 64] |= UINT64_C(1) << id % 64;
    }
    return BH_OK;
}

bh_status bh_packer_pack(bh_packer *packer, int64_t epoch, const int64_t *ids, int64_t count,
                         bh_packing *packing) {
    if (packing)
        BH_TRY(bh_sized_check(packing, "bh_packing", &packer->error));
    if (epoch < 0)
        return BH_FAIL(&packer->error, BH_ERROR_ARGUMENT,
                       "cannot pack epoch %" PRId64 ": it is negative", epoch);
    if (!ids && count != 0)
        return BH_FAIL(&packer->error, BH_ERROR_ARGUMENT,
                       "the ids to pack are NULL, but their count is not 0");
    uint64_t *members = NULL;
    bh_layout layout = {0};
    bh_status status = ids ? mark(packer, ids, count, &members) : BH_OK;
    if (status == BH_OK)
        status = bh_packer_lay_out(packer, epoch, members, &layout, &packer->error);
    if (status == BH_OK)
        bh_packer_adopt(packer, &layout, packing);
    bh_layout_clear(&layout);
    bh_free(members);
    return status;
}

static bh_status check_read(bh_packer *packer, const char *what, int64_t first, int64_t count,
                            int64_t held) {
    if (!packer->layout.offsets)
        return BH_FAIL(&packer->error, BH_ERROR_ORDER, "cannot read %s before packing", what);
    if (first < 0 || count < 0 || count > held - first)
        return BH_FAIL(&packer->error, BH_ERROR_ARGUMENT,
                       "cannot read %" PRId64 " %s from %" PRId64 ": the schedule has %" PRId64,
                       count, what, first, held);
    return BH_OK;
}

bh_status bh_packer_offsets(bh_packer *packer, int64_t first, int64_t count, int64_t *offsets) {
    BH_TRY(check_read(packer, "offsets", first, count, (int64_t)packer->layout.slots + 1));
    if (!offsets && count > 0)
        return BH_FAIL(&packer->error, BH_ERROR_ARGUMENT, "the place for the offsets is NULL");
    for (int64_t i = 0; i < count; i++)
        offsets[i] = packer->layout.offsets[first + i];
    return BH_OK;
}

bh_status bh_packer_read(bh_packer *packer, int64_t first, int64_t count, int64_t *ids,
                         float *weights) {
    const bh_layout *layout = &packer->layout;
    BH_TRY(check_read(packer, "positions", first, count, layout->summary.samples));
    for (int64_t i = 0; ids && i < count; i++)
        ids[i] = layout->ids[first + i];
    for (int64_t i = 0; weights && i < count; i++)
        weights[i] = layout->weights ? layout->weights[first + i] : 1;
    return BH_OK;
}
