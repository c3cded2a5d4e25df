/* Checking a config, and making a packer of it. */
#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "base/sized.h"
#include "pack/packer.h"

bh_status bh_pack_check_range(const char *name, int64_t value, int64_t least, int64_t most,
                              bh_error *error) {
    if (value < least || value > most)
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "%s must be from %" PRId64 " to %" PRId64 ", not %" PRId64, name, least,
                       most, value);
    return BH_OK;
}

/* `values` may be NULL. */
static bh_status check_each(const char *name, const char *owner, const int64_t *values,
                            int64_t count, int64_t most, bh_error *error) {
    for (int64_t i = 0; values && i < count; i++)
        if (values[i] < 0 || values[i] > most)
            return BH_FAIL(error, BH_ERROR_ARGUMENT,
                           "the %s of %s %" PRId64 " must be from 0 to %" PRId64 ", not %" PRId64,
                           name, owner, i, most, values[i]);
    return BH_OK;
}

static bh_status check_method(const bh_pack_config *config, bh_error *error) {
    BH_TRY(bh_pack_check_range("the method", config->method, BH_PACK_TIGHT, BH_PACK_PADDED, error));
    BH_TRY(bh_pack_check_range("the order", config->order, BH_ORDER_GROUP_RANDOM,
                               BH_ORDER_LENGTH_GROUP, error));
    if (config->method != BH_PACK_PADDED && config->batch_size != 0)
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "batch_size is for padded batches: a pack holds as many samples as fit");
    if (config->method != BH_PACK_PADDED)
        return BH_OK;
    if (config->groups || config->parts > 1)
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "padded batches can have neither groups nor parts");
    return bh_pack_check_range("batch_size", config->batch_size, 1, BH_PACK_MAX_LENGTH, error);
}

static bh_status check_groups(const bh_pack_config *config, bh_error *error) {
    if (!config->groups && (config->group_count || config->group_max_tokens ||
                            config->group_max_tiles || config->group_names))
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "there are settings for groups, but the samples' groups are not given");
    if (!config->groups)
        return BH_OK;
    const int64_t count = config->group_count;
    BH_TRY(bh_pack_check_range("the number of groups", count, 1, BH_PACK_MAX_GROUPS, error));
    BH_TRY(check_each("max_tokens", "group", config->group_max_tokens, count, BH_PACK_MAX_LENGTH,
                      error));
    BH_TRY(check_each("max_tiles", "group", config->group_max_tiles, count, BH_PACK_MAX_LENGTH,
                      error));
    return check_each("group", "sample", config->groups, config->samples, count - 1, error);
}

static bh_status check(const bh_pack_config *config, bh_error *error) {
    BH_TRY(bh_pack_check_range("the number of samples", config->samples, 1, BH_MAX_SAMPLES, error));
    BH_TRY(bh_pack_check_range("max_tokens", config->max_tokens, 0, BH_PACK_MAX_LENGTH, error));
    BH_TRY(bh_pack_check_range("max_tiles", config->max_tiles, 0, BH_PACK_MAX_LENGTH, error));
    BH_TRY(bh_pack_check_range("ranks", config->ranks, 1, BH_PACK_MAX_WIDTH, error));
    BH_TRY(
        bh_pack_check_range("parts", config->parts, 1, BH_PACK_MAX_WIDTH / config->ranks, error));
    BH_TRY(check_method(config, error));
    if (!config->tokens)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the samples' tokens are NULL");
    BH_TRY(
        check_each("tokens", "sample", config->tokens, config->samples, BH_PACK_MAX_LENGTH, error));
    BH_TRY(
        check_each("tiles", "sample", config->tiles, config->samples, BH_PACK_MAX_LENGTH, error));
    return check_groups(config, error);
}

static int64_t limit_of(const int64_t *own, size_t group, int64_t common) {
    return own && own[group] ? own[group] : common;
}

static bool label_groups(bh_packer *packer, const bh_pack_config *config) {
    if (!config->groups)
        return true;
    packer->labels = bh_alloc(&packer->heap, packer->recipe.groups * sizeof *packer->labels);
    for (size_t group = 0; packer->labels && group < packer->recipe.groups; group++) {
        bh_group_label *label = &packer->labels[group];
        if (config->group_names && config->group_names[group])
            snprintf(label->text, sizeof label->text, "'%.*s'", (int)sizeof label->text - 3,
                     config->group_names[group]);
        else
            snprintf(label->text, sizeof label->text, "%zu", group);
    }
    return packer->labels;
}

static bool copy(bh_packer *packer, const bh_pack_config *config) {
    const size_t samples = packer->samples = (size_t)config->samples;
    const size_t groups = config->groups ? (size_t)config->group_count : 1;
    packer->seed = config->seed;
    packer->recipe = (bh_recipe){
        .method = config->method,
        .order = config->order,
        .ranks = (size_t)config->ranks,
        .parts = (size_t)config->parts,
        .batch_size = (size_t)config->batch_size,
        .groups = groups,
        .limits = bh_alloc(&packer->heap, groups * sizeof(bh_load)),
    };
    packer->tokens = bh_alloc(&packer->heap, samples * sizeof *packer->tokens);
    packer->tiles = config->tiles ? bh_alloc(&packer->heap, samples * sizeof *packer->tiles) : NULL;
    packer->groups = groups > 1 ? bh_alloc(&packer->heap, samples * sizeof *packer->groups) : NULL;
    if (!packer->recipe.limits || !packer->tokens || (config->tiles && !packer->tiles) ||
        (groups > 1 && !packer->groups))
        return false;

    const int64_t max_tiles = config->max_tiles ? config->max_tiles : BH_PACK_MAX_LENGTH;
    for (size_t group = 0; group < groups; group++)
        packer->recipe.limits[group] =
            (bh_load){limit_of(config->group_max_tokens, group, config->max_tokens),
                      limit_of(config->group_max_tiles, group, max_tiles)};
    for (size_t id = 0; id < samples; id++)
        packer->tokens[id] = (uint32_t)config->tokens[id];
    for (size_t id = 0; config->tiles && id < samples; id++)
        packer->tiles[id] = (uint32_t)config->tiles[id];
    for (size_t id = 0; groups > 1 && id < samples; id++)
        packer->groups[id] = (uint16_t)config->groups[id];
    return true;
}

bh_status bh_packer_open(const bh_pack_config *config, bh_packer **packer, bh_error *error) {
    if (!packer)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the place for the packer is NULL");
    *packer = NULL;
    bh_pack_config ours = {0};
    BH_TRY(bh_sized_read(&ours, sizeof ours, config, "bh_pack_config", error));
    ours.ranks += !ours.ranks;
    ours.parts += !ours.parts;
    BH_TRY(check(&ours, error));
    bh_packer *made = bh_heap_owner_new(sizeof *made);
    if (!made || !copy(made, &ours) || !label_groups(made, &ours)) {
        bh_packer_close(made);
        return BH_FAIL_MEMORY(error, "opening the packer");
    }
    *packer = made;
    return BH_OK;
}

void bh_packer_close(bh_packer *packer) {
    if (!packer)
        return;
    bh_layout_clear(&packer->layout);
    bh_free(packer->recipe.limits);
    bh_free(packer->labels);
    bh_free(packer->groups);
    bh_free(packer->tiles);
    bh_free(packer->tokens);
    bh_heap_owner_free(packer);
}

const bh_error *bh_packer_error(const bh_packer *packer) {
    return &packer->error;
}
