/* The packer by itself: how well it packs, its methods and orders, its search, and bad input. */
#include <fenv.h>
#include <stdlib.h>

#include "support/packed.h"

#define assert_packer_refuses(job, call, status, fragment)                  \
    do {                                                                    \
        assert_int_equal(call, status);                                     \
        assert_contains(bh_packer_error((job)->packer)->message, fragment); \
    } while (0)

static int64_t tokens_in(const packed *job, int64_t slot) {
    return packed_sum(job, slot, job->config.tokens);
}

/* ---- Quality --------------------------------------------------------------------------------- */

TEST(it_comes_close_to_the_bound_with_even_steps) {
    static const struct {
        shape kind;
        int64_t max_tokens, max_tiles;
        double excess;
    } cases[] = {
        {SHAPE_IMAGES, 4096, 9, 0.01}, {SHAPE_IMAGES, 4096, 14, 0.01}, {SHAPE_TEXT, 4096, 0, 0.01},
        {SHAPE_TEXT, 32768, 0, 0.01},  {SHAPE_MIXED, 8192, 24, 0.01},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        packed *job =
            packed_open(cases[i].kind, .samples = 70000, .ranks = 8,
                        .max_tokens = cases[i].max_tokens, .max_tiles = cases[i].max_tiles);
        packed_pack(job, 1);
        assert_near((double)job->packing.packs / (double)job->packing.lower_bound, 1,
                    cases[i].excess);
        assert_near(job->packing.tile_dist_ratio, 0, 0.01);
        assert_near(job->packing.token_dist_ratio, 0, 0.01);
        packed_close(job);
    }
}

TEST(a_last_step_that_is_short_of_packs_is_even_too) {
    packed *job = packed_open(SHAPE_TEXT, .samples = 2000, .ranks = 8, .max_tokens = 131072);
    packed_pack(job, 1);
    assert_int_not_equal(job->packing.lower_bound % 8, 0);
    assert_int_equal(job->packing.steps, job->packing.lower_bound / 8 + 1);
    assert_near(job->packing.token_dist_ratio, 0, 0.005);
    packed_close(job);
}

TEST(the_bound_knows_that_two_fives_do_not_fit_into_nine) {
    packed *job = packed_open(SHAPE_GIVEN, .samples = 4, .tokens = (int64_t[]){1, 1, 1, 1},
                              .tiles = (int64_t[]){5, 5, 5, 3}, .max_tokens = 9, .max_tiles = 9);
    packed_pack(job, 1);
    assert_int_equal(job->packing.lower_bound, 3);
    assert_int_equal(job->packing.packs, 3);
    packed_close(job);
}

/* ---- Epochs ---------------------------------------------------------------------------------- */

static int64_t *slots_by_id(const packed *job) {
    int64_t *slots = zeroed((size_t)job->config.samples, sizeof *slots);
    for (int64_t slot = 0; slot < job->packing.steps * job->width; slot++)
        for (int64_t at = job->offsets[slot]; at < job->offsets[slot + 1]; at++)
            slots[job->ids[at]] = slot;
    return slots;
}

/* With no two lengths alike, a packer that only sorts would make the same packs every time. */
TEST(few_samples_meet_again_in_the_next_epoch) {
    int64_t tokens[2000];
    for (int64_t id = 0; id < 2000; id++)
        tokens[id] = 100 + id;
    packed *job = packed_open(SHAPE_GIVEN, .samples = 2000, .tokens = tokens, .max_tokens = 8192);
    packed_pack(job, 1);
    int64_t *before = slots_by_id(job), pairs = 0, again = 0;
    packed_pack(job, 2);
    for (int64_t slot = 0; slot < job->packing.steps; slot++)
        for (int64_t a = job->offsets[slot]; a < job->offsets[slot + 1]; a++)
            for (int64_t b = job->offsets[slot]; b < a; b++, pairs++)
                again += before[job->ids[a]] == before[job->ids[b]];
    assert_near((double)again / (double)pairs, 0, 0.1);
    free(before);
    packed_close(job);
}

TEST(neither_steps_nor_ranks_drift_from_short_to_long) {
    for (bh_pack_order order = 0; order <= BH_ORDER_LENGTH_GROUP; order++)
        for (bh_pack_method method = 0; method <= BH_PACK_PADDED; method++) {
            packed *job = packed_open(
                SHAPE_IMAGES, .samples = 16000, .ranks = 2, .max_tokens = 4096, .max_tiles = 9,
                .method = method, .order = order, .batch_size = method == BH_PACK_PADDED ? 2 : 0);
            packed_pack(job, 1);
            double halves[2] = {0}, ranks[2] = {0};
            for (int64_t slot = 0; slot < 2 * job->packing.steps; slot++) {
                halves[slot >= job->packing.steps] += (double)tokens_in(job, slot);
                ranks[slot % 2] += (double)tokens_in(job, slot);
            }
            assert_near(halves[0] / halves[1], 1, 0.04);
            /* Dealing samples gives the first rank the longest, by its definition. */
            if (method != BH_PACK_PADDED || order != BH_ORDER_LENGTH_GROUP)
                assert_near(ranks[0] / ranks[1], 1, order == BH_ORDER_LENGTH_GROUP ? 0.0005 : 0.03);
            packed_close(job);
        }
}

TEST(only_the_set_of_ids_and_the_seed_count) {
    packed *job =
        packed_open(SHAPE_MIXED, .samples = 3000, .max_tokens = 4096, .max_tiles = 12, .ranks = 3);
    packed_pack(job, 5);
    const uint64_t digest = job->packing.digest;
    assert_int_equal(fesetround(FE_UPWARD), 0);
    assert_int_equal(bh_packer_pack(job->packer, 5, job->ids, 3000, &job->packing), BH_OK);
    assert_int_equal(fegetround(), FE_UPWARD);
    fesetround(FE_TONEAREST);
    assert_int_equal(job->packing.digest, digest);

    bh_pack_config reseeded = job->config;
    reseeded.seed = 1;
    packed *other = packed_open_config(SHAPE_GIVEN, reseeded);
    packed_pack(other, 5);
    assert_int_not_equal(other->packing.digest, digest);
    packed_close(other);
    packed_close(job);
}

/* ---- Edges ----------------------------------------------------------------------------------- */

TEST(three_short_samples_give_four_ranks_one_step) {
    packed *job = packed_open(SHAPE_GIVEN, .samples = 3, .tokens = (int64_t[]){5, 6, 7},
                              .max_tokens = 100, .ranks = 4);
    packed_pack(job, 1);
    assert_int_equal(job->packing.steps, 1);
    assert_int_equal(job->packing.packs, 3);
    assert_int_equal(job->packing.empty_slots, 1);
    packed_close(job);
}

TEST(a_sample_over_a_limit_is_kept_and_counted) {
    packed *job = packed_open(SHAPE_GIVEN, .samples = 4, .tokens = (int64_t[]){101, 100, 0, 1},
                              .tiles = (int64_t[]){0, 2, 0, 3}, .max_tokens = 100, .max_tiles = 2);
    packed_pack(job, 1);
    assert_int_equal(job->packing.oversize, 2);
    assert_int_equal(job->packing.packs, 3);
    assert_int_equal(job->packing.lower_bound, 3);
    packed_close(job);
}

/* ---- Methods, orders, groups and parts ------------------------------------------------------- */

TEST(isf_keeps_only_full_packs_until_its_last_round) {
    packed *job =
        packed_open(SHAPE_TEXT, .samples = 20000, .max_tokens = 4096, .method = BH_PACK_ISF);
    packed_pack(job, 1);
    int64_t full = 0;
    for (int64_t slot = 0; slot < job->packing.steps; slot++)
        full += tokens_in(job, slot) >= 4096 - 128;
    assert_near((double)full / (double)job->packing.packs, 1, 0.01);
    /* They lack 64 tokens on average. */
    assert_near((double)job->packing.packs / (double)job->packing.lower_bound, 1.016, 0.005);
    packed_close(job);
}

static bh_packing padded_in(bh_pack_order order) {
    packed *job = packed_open(SHAPE_TEXT, .samples = 8000, .ranks = 8, .method = BH_PACK_PADDED,
                              .batch_size = 4, .order = order);
    packed_pack(job, 1);
    const bh_packing packing = job->packing;
    packed_close(job);
    assert_int_equal(packing.packs, 2000);
    return packing;
}

TEST(each_order_improves_on_random_batches) {
    const bh_packing random = padded_in(BH_ORDER_RANDOM),
                     grouped = padded_in(BH_ORDER_GROUP_RANDOM);
    assert_true(random.pad_ratio > 0.5 && random.token_dist_ratio > 0.4);
    assert_true(grouped.pad_ratio < 0.01 && grouped.token_dist_ratio < 0.02);
    assert_true(padded_in(BH_ORDER_LENGTH_GROUP).token_dist_ratio < random.token_dist_ratio);
}

TEST(length_group_deals_the_longest_to_the_lightest) {
    packed *job =
        packed_open(SHAPE_GIVEN, .samples = 6, .tokens = (int64_t[]){1, 9, 3, 6, 5, 2}, .ranks = 2,
                    .method = BH_PACK_PADDED, .batch_size = 3, .order = BH_ORDER_LENGTH_GROUP);
    packed_pack(job, 1);
    assert_int_equal(tokens_in(job, 0), 9 + 3 + 1);
    assert_int_equal(tokens_in(job, 1), 6 + 5 + 2);
    packed_close(job);
}

static int64_t mixed_steps(int64_t samples, bh_pack_order order) {
    packed *job = packed_open(SHAPE_TEXT, .samples = samples, .max_tokens = 4096, .ranks = 8,
                              .group_count = 4, .order = order);
    packed_pack(job, 1);
    assert_int_equal(job->packing.empty_slots, 0);
    int64_t mixed = 0;
    for (int64_t step = 0; step < job->packing.steps; step++) {
        int groups = 0;
        for (int64_t at = job->offsets[8 * step]; at < job->offsets[8 * step + 8]; at++)
            groups |= 1 << job->config.groups[job->ids[at]];
        mixed += (groups & (groups - 1)) != 0;
    }
    packed_close(job);
    return mixed;
}

TEST(a_step_has_one_group_unless_that_is_too_small_to_fill_it) {
    assert_int_equal(mixed_steps(5000, BH_ORDER_GROUP_RANDOM), 0);
    assert_int_equal(mixed_steps(400, BH_ORDER_GROUP_RANDOM), 1);
    assert_true(mixed_steps(5000, BH_ORDER_RANDOM) > 50);
}

TEST(a_ranks_parts_are_of_similar_length_in_any_order) {
    for (bh_pack_order order = 0; order <= BH_ORDER_LENGTH_GROUP; order++) {
        packed *job = packed_open(SHAPE_IMAGES, .samples = 20000, .max_tokens = 4096,
                                  .max_tiles = 9, .ranks = 2, .parts = 4, .order = order);
        packed_pack(job, 1);
        assert_near(job->packing.pad_ratio, 0, 0.002);
        packed_close(job);
    }
}

/* ---- Searching ------------------------------------------------------------------------------- */

TEST(a_search_finds_limits_for_the_batch_and_keeps_them) {
    for (shape kind = SHAPE_TEXT; kind <= SHAPE_MIXED; kind++)
        for (int64_t batch = 1; batch <= 16; batch *= 4) {
            packed *job =
                packed_open(kind, .samples = kind == SHAPE_TEXT ? 12000 : 1500, .ranks = 4);
            int64_t max_tokens = -1, max_tiles = -1;
            assert_int_equal(bh_packer_search(job->packer, batch, 32768, &max_tokens, &max_tiles),
                             BH_OK);
            assert_in_range(max_tokens, 1, 32768);
            assert_int_equal(max_tiles == 0, kind == SHAPE_TEXT);
            packed_pack(job, 1);
            assert_near(job->packing.mean_batch, (double)batch + 0.5, 0.5);
            assert_near(job->packing.token_dist_ratio + job->packing.tile_dist_ratio, 0, 0.03);
            packed_close(job);
        }
}

TEST(each_group_gets_limits_of_its_own) {
    int64_t tokens[800], groups[800], found[2];
    for (int id = 0; id < 800; id++) {
        groups[id] = id % 2;
        tokens[id] = id % 2 ? 1000 : 10;
    }
    packed *job = packed_open(SHAPE_GIVEN, .samples = 800, .tokens = tokens, .groups = groups,
                              .group_count = 2);
    assert_int_equal(bh_packer_search(job->packer, 4, 0, found, NULL), BH_OK);
    assert_in_range(found[0], 40, 59);
    assert_in_range(found[1], 4000, 5999);
    assert_packer_refuses(
        job, bh_packer_search(job->packer, 4, 2048, found, NULL), BH_ERROR_ARGUMENT,
        "in group 1: the nearest is 2.00, at 2048 tokens, which is the context length");
    packed_close(job);

    job = packed_open(SHAPE_GIVEN, .samples = 800, .tokens = tokens, .groups = groups,
                      .group_count = 2, .group_names = (const char *[]){"chat", "books"});
    assert_packer_refuses(job, bh_packer_search(job->packer, 4, 2048, NULL, NULL),
                          BH_ERROR_ARGUMENT, "in group 'books': the nearest");
    assert_packer_refuses(job, bh_packer_pack(job->packer, 1, NULL, 0, NULL), BH_ERROR_ARGUMENT,
                          "group 'chat' has no max_tokens");
    packed_close(job);
}

TEST(a_hopeless_search_ends_with_its_reason_and_changes_nothing) {
    int64_t zeros[64] = {0};
    packed *job =
        packed_open(SHAPE_GIVEN, .samples = 64, .tokens = zeros, .tiles = zeros, .ranks = 2);
    assert_packer_refuses(job, bh_packer_search(job->packer, 4, 0, NULL, NULL), BH_ERROR_ARGUMENT,
                          "the nearest is 32.00");
    assert_packer_refuses(job, bh_packer_search(job->packer, 40, 0, NULL, NULL), BH_ERROR_ARGUMENT,
                          "64 samples are too few");
    assert_packer_refuses(job, bh_packer_search(job->packer, 0, 0, NULL, NULL), BH_ERROR_ARGUMENT,
                          "must be from 1");
    assert_packer_refuses(job, bh_packer_pack(job->packer, 1, NULL, 0, NULL), BH_ERROR_ARGUMENT,
                          "needs max_tokens");
    packed_close(job);
}

/* ---- Bad input ------------------------------------------------------------------------------- */

static const int64_t fine[] = {1, 0, 1}, negative[] = {1, 2, -3}, huge[] = {1, INT64_C(1) << 31, 3};

TEST(a_bad_config_is_refused_by_name) {
    static const struct {
        bh_pack_config config;
        const char *fragment;
    } cases[] = {
        {{.samples = 0, .tokens = fine}, "the number of samples must be from 1"},
        {{.samples = 3}, "tokens are NULL"},
        {{.samples = 3, .tokens = negative},
         "the tokens of sample 2 must be from 0 to 2147483647, not -3"},
        {{.samples = 3, .tokens = fine, .tiles = huge}, "the tiles of sample 1"},
        {{.samples = 3, .tokens = fine, .max_tokens = -1}, "max_tokens must be"},
        {{.samples = 3, .tokens = fine, .ranks = -1}, "ranks must be"},
        {{.samples = 3, .tokens = fine, .ranks = 2048, .parts = 2048},
         "parts must be from 1 to 512"},
        {{.samples = 3, .tokens = fine, .method = 3}, "the method"},
        {{.samples = 3, .tokens = fine, .order = 3}, "the order"},
        {{.samples = 3, .tokens = fine, .batch_size = 4}, "batch_size is for padded batches"},
        {{.samples = 3, .tokens = fine, .method = BH_PACK_PADDED}, "batch_size must be"},
        {{.samples = 3, .tokens = fine, .method = BH_PACK_PADDED, .parts = 2}, "nor parts"},
        {{.samples = 3, .tokens = fine, .group_count = 2}, "groups are not given"},
        {{.samples = 3, .tokens = fine, .groups = fine, .group_count = 1}, "the group of sample 0"},
        {{.samples = 3,
          .tokens = fine,
          .groups = fine,
          .group_count = 3,
          .group_max_tiles = negative},
         "max_tiles of group 2"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        bh_pack_config config = cases[i].config;
        config.size = sizeof config;
        bh_packer *packer = (bh_packer *)&config;
        bh_error error;
        assert_int_equal(bh_packer_open(&config, &packer, &error), BH_ERROR_ARGUMENT);
        assert_contains(error.message, cases[i].fragment);
        assert_null(packer);
    }
}

TEST(a_bad_call_leaves_the_schedule_as_it_was) {
    packed *job = packed_open(SHAPE_GIVEN, .samples = 3, .tokens = fine, .max_tokens = 9);
    bh_packer *packer = job->packer;
    int64_t out[4];
    assert_packer_refuses(job, bh_packer_read(packer, 0, 1, out, NULL), BH_ERROR_ORDER,
                          "before packing");
    packed_pack(job, 1);
    assert_packer_refuses(job, bh_packer_pack(packer, 2, fine, 3, NULL), BH_ERROR_ARGUMENT,
                          "id 1 twice");
    assert_packer_refuses(job, bh_packer_pack(packer, 2, negative, 3, NULL), BH_ERROR_ARGUMENT,
                          "id -3");
    assert_packer_refuses(job, bh_packer_pack(packer, 2, NULL, 3, NULL), BH_ERROR_ARGUMENT,
                          "are NULL");
    assert_packer_refuses(job, bh_packer_pack(packer, -1, NULL, 0, NULL), BH_ERROR_ARGUMENT,
                          "negative");
    assert_packer_refuses(job, bh_packer_read(packer, 1, 3, out, NULL), BH_ERROR_ARGUMENT, "has 3");
    assert_packer_refuses(job, bh_packer_offsets(packer, 0, 3, out), BH_ERROR_ARGUMENT, "has 2");
    assert_int_equal(bh_packer_read(packer, 0, 3, out, NULL), BH_OK);
    assert_memory_equal(out, job->ids, 3 * sizeof *out);
    packed_close(job);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_comes_close_to_the_bound_with_even_steps),
        cmocka_unit_test(a_last_step_that_is_short_of_packs_is_even_too),
        cmocka_unit_test(the_bound_knows_that_two_fives_do_not_fit_into_nine),
        cmocka_unit_test(few_samples_meet_again_in_the_next_epoch),
        cmocka_unit_test(neither_steps_nor_ranks_drift_from_short_to_long),
        cmocka_unit_test(only_the_set_of_ids_and_the_seed_count),
        cmocka_unit_test(three_short_samples_give_four_ranks_one_step),
        cmocka_unit_test(a_sample_over_a_limit_is_kept_and_counted),
        cmocka_unit_test(isf_keeps_only_full_packs_until_its_last_round),
        cmocka_unit_test(each_order_improves_on_random_batches),
        cmocka_unit_test(length_group_deals_the_longest_to_the_lightest),
        cmocka_unit_test(a_step_has_one_group_unless_that_is_too_small_to_fill_it),
        cmocka_unit_test(a_ranks_parts_are_of_similar_length_in_any_order),
        cmocka_unit_test(a_search_finds_limits_for_the_batch_and_keeps_them),
        cmocka_unit_test(each_group_gets_limits_of_its_own),
        cmocka_unit_test(a_hopeless_search_ends_with_its_reason_and_changes_nothing),
        cmocka_unit_test(a_bad_config_is_refused_by_name),
        cmocka_unit_test(a_bad_call_leaves_the_schedule_as_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
