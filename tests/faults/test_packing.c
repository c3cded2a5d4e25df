/* Fails the nth allocation of each of the packer's calls, for every n. */
#include <stdlib.h>
#include <string.h>

#include "faults/inject.h"
#include "support/packed.h"
#include "support/saved.h"

typedef struct stage {
    packed *job;
    rig *run;
    blob saved;
    bh_error error;
} stage;

static bh_status open_another(stage *self) {
    bh_packer *packer;
    const bh_status status = bh_packer_open(&self->job->config, &packer, &self->error);
    bh_packer_close(packer);
    return status;
}

static bh_status pack_some(stage *self) {
    const bh_status status = bh_packer_pack(self->job->packer, 2, self->job->ids, 150, NULL);
    self->error = *bh_packer_error(self->job->packer);
    return status;
}

static bh_status search(stage *self) {
    const bh_status status = bh_packer_search(self->job->packer, 3, 0, NULL, NULL);
    self->error = *bh_packer_error(self->job->packer);
    return status;
}

static bh_status pack_the_plan(stage *self) {
    const bh_status status = bh_pruner_pack(self->run->pruner, self->job->packer, NULL);
    self->error = *bh_pruner_error(self->run->pruner);
    return status;
}

static bh_status load(stage *self) {
    const bh_status status = bh_pruner_load_buffer(self->run->pruner, self->saved.bytes,
                                                   self->saved.size, BH_LOAD_NEW_SCHEDULE);
    self->error = *bh_pruner_error(self->run->pruner);
    return status;
}

static void assert_unchanged(const stage *self, blob before) {
    const packed *job = self->job;
    int64_t *ids = zeroed((size_t)job->packing.samples, sizeof *ids);
    assert_int_equal(bh_packer_read(job->packer, 0, job->packing.samples, ids, NULL), BH_OK);
    assert_memory_equal(ids, job->ids, (size_t)job->packing.samples * sizeof *ids);
    const blob now = rig_save(self->run);
    assert_true(same_bytes(now, before));
    free(now.bytes);
    free(ids);
}

static void sweep(stage *self, bh_status (*act)(stage *)) {
    const blob before = rig_save(self->run);
    for (long nth = 1;; nth++) {
        fault_arm((fault){FAULT_MEMORY, nth, .lasting = act == load});
        const bh_status status = act(self);
        const bool struck = fault_disarm();
        if (status == BH_OK) {
            assert_true(nth > 1 && (!struck || act == load));
            break;
        }
        assert_int_equal(status, BH_ERROR_MEMORY);
        assert_true(strstr(self->error.message, "out of memory") || act == load);
        assert_int_equal(fault_blocks_gained(), 0);
        assert_unchanged(self, before);
    }
    free(before.bytes);
}

TEST(a_packer_is_left_as_it_was) {
    for (bh_pack_method method = 0; method <= BH_PACK_PADDED; method++)
        for (bh_pack_order order = 0; order <= BH_ORDER_LENGTH_GROUP; order++) {
            const bool padded = method == BH_PACK_PADDED;
            stage self = {
                .job = packed_open(SHAPE_MIXED, .samples = 200, .max_tokens = 4096, .max_tiles = 12,
                                   .ranks = 3, .method = method, .order = order,
                                   .group_count = padded ? 0 : 3, .batch_size = padded ? 4 : 0),
                .run = rig_open(.samples = 200),
            };
            packed_pack(self.job, 1);
            sweep(&self, open_another);
            sweep(&self, pack_some);
            rig_close(self.run);
            packed_close(self.job);
        }
}

TEST(a_search_is_too) {
    stage self = {.job = packed_open(SHAPE_TEXT, .samples = 200, .max_tokens = 999),
                  .run = rig_open(.samples = 200)};
    packed_pack(self.job, 1);
    sweep(&self, search);
    rig_close(self.run);
    packed_close(self.job);
}

TEST(and_so_is_a_pruner) {
    stage self = {
        .job = packed_open(SHAPE_MIXED, .samples = 200, .max_tokens = 4096, .ranks = 3),
        .run = rig_open(.samples = 200, .epochs = 1),
    };
    packed_pack(self.job, 9);
    assert_true(rig_plan(self.run));
    for (int64_t done = 0; done < 3; done++) { /* for the first time, then afresh twice */
        sweep(&self, pack_the_plan);
        packed_pack_plan(self.job, self.run);
        rig_advance(self.run, 1);
    }
    self.saved = rig_save(self.run);
    rig_close(self.run);
    self.run = rig_open(.samples = 200, .epochs = 1, .save = 0.5);
    sweep(&self, load);
    free(self.saved.bytes);
    rig_close(self.run);
    packed_close(self.job);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_packer_is_left_as_it_was),
        cmocka_unit_test(a_search_is_too),
        cmocka_unit_test(and_so_is_a_pruner),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
