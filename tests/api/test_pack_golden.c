/* Packs must stay the same in every release. If this test fails, the change is wrong, not the
 * numbers: ranks of different builds, and runs that resume in the middle of an epoch, rest on them.
 */
#include <string.h>

#include "support/packed.h"

#define STORED BH_SOURCE_DIR "/tests/data/packed-v1.ckpt"

static const struct {
    shape kind;
    bh_pack_config config;
    uint64_t digest;
} pinned[] = {
    {SHAPE_IMAGES,
     {.samples = 70000, .max_tokens = 4096, .max_tiles = 14, .ranks = 8},
     0x49424b217573f62a},
    {SHAPE_TEXT,
     {.samples = 40000, .max_tokens = 131072, .ranks = 8, .seed = 1},
     0x27515394a64045df},
    {SHAPE_TEXT,
     {.samples = 900, .max_tokens = 1024, .ranks = 3, .order = BH_ORDER_RANDOM},
     0xd4361b6a8804c85f},
    {SHAPE_MIXED,
     {.samples = 900, .max_tokens = 8192, .max_tiles = 16, .ranks = 4, .group_count = 4},
     0x5c583434b80fd26e},
    {SHAPE_MIXED,
     {.samples = 900, .max_tokens = 4096, .ranks = 2, .parts = 4, .order = BH_ORDER_LENGTH_GROUP},
     0xd9dda23e226bc950},
    {SHAPE_TINY, {.samples = 900, .max_tokens = 7, .max_tiles = 5, .ranks = 5}, 0x600f1a7a6c6c604d},
    {SHAPE_EXTREME,
     {.samples = 900, .max_tokens = INT32_MAX, .max_tiles = INT32_MAX, .ranks = 4},
     0x237da2e483a08c09},
    {SHAPE_IMAGES,
     {.samples = 900, .max_tokens = 4096, .max_tiles = 9, .ranks = 8, .method = BH_PACK_ISF},
     0x861e6786ba2459ba},
    {SHAPE_TEXT,
     {.samples = 900, .ranks = 4, .method = BH_PACK_PADDED, .batch_size = 4},
     0xa9550befc7204220},
    {SHAPE_TEXT,
     {.samples = 900,
      .ranks = 4,
      .method = BH_PACK_PADDED,
      .batch_size = 4,
      .order = BH_ORDER_LENGTH_GROUP},
     0x3ba6b94eb500a805},
    {SHAPE_IMAGES,
     {.samples = 900,
      .ranks = 4,
      .method = BH_PACK_PADDED,
      .batch_size = 4,
      .order = BH_ORDER_RANDOM},
     0xbdbde66e7f7bdd51},
    {SHAPE_MIXED,
     {.samples = 900,
      .max_tokens = 2048,
      .ranks = 3,
      .method = BH_PACK_ISF,
      .order = BH_ORDER_RANDOM},
     0xba68c89ac8888c22},
    {SHAPE_MIXED,
     {.samples = 900,
      .max_tokens = 4096,
      .max_tiles = 12,
      .ranks = 2,
      .parts = 3,
      .group_count = 3,
      .group_max_tokens = (const int64_t[]){0, 8192, 2048},
      .group_max_tiles = (const int64_t[]){20, 0, 0}},
     0xd7eaa91f70110369},
    /* More slots than the rare group, and then all of them, can fill. */
    {SHAPE_TEXT,
     {.samples = 900, .max_tokens = 4096, .ranks = 32, .group_count = 4},
     0x6b8b7b79bb27e4f9},
    {SHAPE_TEXT,
     {.samples = 20, .max_tokens = 4096, .ranks = 32, .group_count = 4},
     0xd49dead27b871fbd},
};

TEST(schedules_have_their_pinned_digests) {
    for (size_t i = 0; i < LENGTH(pinned); i++) {
        packed *job = packed_open_config(pinned[i].kind, pinned[i].config);
        packed_pack(job, 3);
        assert_int_equal(job->packing.digest, pinned[i].digest);
        packed_close(job);
    }
}

TEST(a_search_finds_its_pinned_limits) {
    packed *job = packed_open(SHAPE_IMAGES, .samples = 9000, .ranks = 8);
    int64_t max_tokens, max_tiles;
    assert_int_equal(bh_packer_search(job->packer, 4, 0, &max_tokens, &max_tiles), BH_OK);
    assert_int_equal(max_tokens, 4992);
    assert_int_equal(max_tiles, 23);
    packed_close(job);
}

static rig *open_stored_run(void) {
    return rig_open(.samples = 200, .epochs = 4, .policy = "repb");
}

static packed *open_stored_packer(void) {
    return packed_open(SHAPE_MIXED, .samples = 200, .max_tokens = 8192, .ranks = 2);
}

/* Three steps into epoch 2. */
static void run_up_to_the_checkpoint(rig *run, packed *job) {
    for (int epoch = 1; epoch <= 2; epoch++) {
        assert_true(rig_plan(run));
        packed_pack_plan(job, run);
        packed_train(job, run, epoch == 1 ? ALL_STEPS : 3, ALL_RANKS, loss_is_noisy);
    }
}

TEST(the_stored_checkpoint_resumes_in_its_packs) {
    rig *run = open_stored_run();
    packed *job = open_stored_packer();
    assert_ok(run, bh_pruner_load(run->pruner, STORED, 0));
    assert_true(rig_plan(run));
    packed_pack_plan(job, run);
    assert_int_equal(job->packing.first_step, 3);
    assert_int_equal(job->packing.digest, 0x09e3657d3e079058);
    packed_train(job, run, 2, ALL_RANKS, loss_is_noisy);
    assert_true(rig_plan(run));
    assert_int_equal(run->plan.digest, 0xef79898e894c6e7e);
    packed_close(job);
    rig_close(run);
}

static int write_checkpoint(const char *path) {
    rig *run = open_stored_run();
    packed *job = open_stored_packer();
    run_up_to_the_checkpoint(run, job);
    assert_ok(run, bh_pruner_save(run->pruner, path));
    packed_close(job);
    rig_close(run);
    return 0;
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "--write") == 0)
        return write_checkpoint(argv[2]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(schedules_have_their_pinned_digests),
        cmocka_unit_test(a_search_finds_its_pinned_limits),
        cmocka_unit_test(the_stored_checkpoint_resumes_in_its_packs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
