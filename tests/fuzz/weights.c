/* A mask file or a weight pruner's checkpoint with a mended checksum is refused, or can be used and
 * saved again. */
#include <string.h>

#include "fuzz/fuzz.h"
#include "support/net.h"
#include "support/saved.h"

static void try_mask(net *model, blob input) {
    bh_weight_mask *mask = NULL;
    if (bh_weight_mask_load_buffer(input.bytes, input.size, &mask, NULL) != BH_OK)
        return;
    const blob saved = mask_save(mask);
    bh_weight_mask *again = NULL;
    bh_overlap overlap = BH_OVERLAP_INIT;
    REQUIRE(bh_weight_mask_load_buffer(saved.bytes, saved.size, &again, NULL) == BH_OK);
    REQUIRE(bh_weight_mask_compare(mask, again, NULL, &overlap, NULL) == BH_OK);
    REQUIRE(overlap.ratio == 1 && overlap.both == mask_remaining(mask, BH_ALL_TENSORS));
    for (int tensor = 0; tensor < NET_TENSORS; tensor++)
        (void)bh_weight_mask_apply(mask, &model->tensors[tensor], NULL);
    (void)bh_sparsity_narrow(model->sparsity, mask);
    bh_weight_mask_free(again);
    bh_weight_mask_free(mask);
    free(saved.bytes);
}

static void try_checkpoint(net *model, blob input) {
    if (bh_sparsity_load_buffer(model->sparsity, input.bytes, input.size) != BH_OK)
        return;
    const bh_status status = bh_sparsity_prune(model->sparsity);
    REQUIRE(status == BH_OK || status == BH_DONE || status == BH_ERROR_POLICY);
    REQUIRE(net_round(model, BH_CURRENT_ROUND).remaining ==
            mask_remaining(bh_sparsity_mask(model->sparsity), BH_ALL_TENSORS));
    (void)bh_sparsity_rewind(model->sparsity);
    free(net_save(model).bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const blob input = {memcpy(zeroed(size, 1), bytes, size), size};
    if (size >= 32)
        mend_checkpoint(input);

    /* Nothing is watched, so no path in the input is opened. */
    net *model = net_new_elaborate();
    model->config.resuming = true;
    model->config.policy = model->config.policy_source = NULL;
    model->config.time_limit = 1;
    model->config.memory_limit = 16 << 20;
    net_start(model);
    try_mask(model, input);
    try_checkpoint(model, input);
    net_close(model);
    free(input.bytes);
    return 0;
}
