/* Each allocation of a weight pruner's whole life fails in turn, once or for good. The call then
 * reports it and changes nothing, works when it is repeated, and nothing leaks. */

#include "faults/inject.h"
#include "support/net.h"

enum {
    MASKS = 3
};

typedef struct life {
    net *model;
    bh_weight_mask *masks[MASKS];
    bh_error error;
} life;

typedef bh_status (*step)(life *self);

static bh_status open_pruner(life *self) {
    return bh_sparsity_open(&self->model->config, &self->model->sparsity, &self->error);
}

static bh_status snapshot(life *self) {
    return bh_sparsity_snapshot(self->model->sparsity);
}

static bh_status prune(life *self) {
    for (int tensor = 0; tensor < NET_CHOSEN; tensor++) {
        const bh_status status =
            bh_sparsity_attach(self->model->sparsity, "own", &self->model->tensors[tensor]);
        if (status != BH_OK)
            return status;
    }
    return bh_sparsity_prune(self->model->sparsity);
}

static bh_status reload(life *self) {
    return bh_sparsity_reload(self->model->sparsity, "layerwise", NULL, "{\"by\": \"own\"}");
}

static bh_status resume(life *self) {
    return bh_sparsity_load(self->model->sparsity, BH_SOURCE_DIR "/tests/data/weights-v1.rounds");
}

static bh_status new_mask(life *self) {
    return bh_weight_mask_new(self->model->list, NET_TENSORS, &self->masks[0], &self->error);
}

static bh_status load_mask(life *self) {
    return bh_weight_mask_load(BH_SOURCE_DIR "/tests/data/weights-v1.mask", &self->masks[1],
                               &self->error);
}

static bh_status combine(life *self) {
    return bh_weight_mask_combine(bh_sparsity_mask(self->model->sparsity), self->masks[1],
                                  BH_COMBINE_EITHER, &self->masks[2], &self->error);
}

static bh_status narrow(life *self) {
    return bh_sparsity_narrow(self->model->sparsity, self->masks[1]);
}

static void ignore(void *user, const char *json) {
    (void)user, (void)json;
}

static bh_status describe(life *self) {
    const bh_status status = bh_checkpoint_describe(BH_SOURCE_DIR "/tests/data/weights-v1.mask",
                                                    ignore, NULL, &self->error);
    return status != BH_OK ? status
                           : bh_checkpoint_describe(BH_SOURCE_DIR "/tests/data/weights-v1.rounds",
                                                    ignore, NULL, &self->error);
}

static const step steps[] = {open_pruner, snapshot, prune,    new_mask, load_mask, combine,
                             narrow,      resume,   describe, reload,   prune};

static void end(life *self) {
    for (size_t i = 0; i < MASKS; i++)
        bh_weight_mask_free(self->masks[i]);
    net_close(self->model);
}

static uint64_t digest(const life *self) {
    const net *model = self->model;
    return net_values_digest(model) + (model->sparsity ? net_mask_digest(model) : 0);
}

static life live_until(size_t count) {
    life self = {.model = net_new_elaborate()};
    for (size_t i = 0; i < count; i++)
        assert_int_equal(steps[i](&self), BH_OK);
    return self;
}

static int64_t held(const life *self) {
    bh_sparsity_stats stats = BH_SPARSITY_STATS_INIT;
    if (self->model->sparsity)
        net_ok(self->model, bh_sparsity_measure(self->model->sparsity, &stats));
    return stats.memory_bytes;
}

/* A step that failed is tried again in the same life, which is the point. */
static void sweep(size_t index, bool lasting) {
    life undisturbed = live_until(index + 1);
    life self = live_until(index);
    const uint64_t before = digest(&self);
    long nth = 1;
    for (bool struck = true; struck; nth += 1 + nth / 100) {
        const int64_t bytes = held(&self);
        fault_arm((fault){FAULT_MEMORY, nth, lasting});
        const bh_status status = steps[index](&self);
        struck = fault_disarm();
        if (status == BH_OK) { /* no fault, or one that only cost an event */
            assert_int_equal(digest(&self), digest(&undisturbed));
            end(&self);
            self = live_until(index);
            continue;
        }
        assert_true(struck && status == BH_ERROR_MEMORY);
        assert_int_equal(digest(&self), before);
        assert_int_equal(fault_blocks_gained(), 0);
        assert_int_equal(held(&self), bytes);
    }
    assert_true(nth > 2);
    end(&self);
    end(&undisturbed);
}

TEST(any_allocation_may_fail) {
    for (size_t index = 0; index < LENGTH(steps); index++) {
        sweep(index, false);
        sweep(index, true);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_allocation_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
