/* Usage: api_test_mix [--write PATH], which writes the stored checkpoint instead of testing. */
#include <fenv.h>
#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "support/mixing.h"
#include "support/saved.h"
#include "support/scratch.h"

enum {
    SAVED_AT = 19
};

static bh_mixer *open_mixer(bh_mixer_config config) {
    bh_mixer *mixer = NULL;
    bh_error error;
    config.size = sizeof config;
    if (bh_mixer_open(&config, &mixer, &error) != BH_OK)
        check_failed(__FILE__, __LINE__, "%s", error.message);
    return mixer;
}

#define OPEN(...) open_mixer((bh_mixer_config){__VA_ARGS__})
#define NAMES(...)              \
    .names = (const char *[]) { \
        __VA_ARGS__             \
    }
#define WEIGHTS(...)        \
    .weights = (double[]) { \
        __VA_ARGS__         \
    }

#define assert_fails(mixer, call, status, fragment)                \
    do {                                                           \
        assert_int_equal(call, status);                            \
        assert_contains(bh_mixer_error(mixer)->message, fragment); \
    } while (0)

/* The next step's source, or -1 at the end. */
static int64_t step(bh_mixer *mixer) {
    bh_draw draw = BH_DRAW_INIT;
    const bh_status status = bh_mixer_draw(mixer, &draw);
    if (status == BH_DONE)
        return -1;
    assert_int_equal(status, BH_OK);
    assert_int_equal(bh_mixer_advance(mixer), BH_OK);
    return draw.source;
}

static void assert_draws(bh_mixer *mixer, const char *initials, const char *expected) {
    char drawn[80] = "";
    for (int64_t source; strlen(drawn) < strlen(expected) && (source = step(mixer)) >= 0;)
        strncat(drawn, &initials[source], 1);
    assert_string_equal(drawn, expected);
    bh_mixer_close(mixer);
}

/* ---- Golden draws: every later release must give these --------------------------------------- */

static const char constant_draws[] = "cacaaabacbcbbacbaaaaaccbbaacbcaabbcaaabcbcacbaabaaabaaaaaaaa";
static const char temperature_draws[] =
    "babbaaacbacbaabacbabaaaaaaabaaaaabcaabccaaaaaaaaaabbaaaabaaa";
static const char elaborate_draws[] =
    "wbwbbcwwwwwwwwcwbcwccwwcwwwcbbbwbwbwwwwwwwwwwwwwwwwwwwwwwwww";

TEST(constant_weights_in_any_order_and_rounding_mode) {
    assert_draws(OPEN(.sources = 3, NAMES("a", "b", "c"), WEIGHTS(5, 3, 2), .seed = 1), "abc",
                 constant_draws);
    fesetround(FE_UPWARD);
    assert_draws(OPEN(.sources = 3, NAMES("c", "a", "b"), WEIGHTS(2, 5, 3), .seed = 1), "cab",
                 constant_draws);
    assert_int_equal(fegetround(), FE_UPWARD);
    fesetround(FE_TONEAREST);
}

TEST(the_temperature_schedule) {
    assert_draws(OPEN(.sources = 3, NAMES("a", "b", "c"), WEIGHTS(100, 10, 1), .steps = 60,
                      .interval = 10, .policy = "temperature"),
                 "abc", temperature_draws);
}

TEST(a_mix_with_every_feature) {
    bh_mixer *mixer = open_mixer(mixing_config());
    char drawn[MIXING_STEPS + 1] = "";
    assert_int_equal(mixing_run(mixer, INT64_MAX, NULL, drawn), BH_DONE);
    assert_string_equal(drawn, elaborate_draws);
    bh_mixer_close(mixer);
}

/* ---- Properties ------------------------------------------------------------------------------ */

/* Source 3 counts as one of two cells, so that all pairs of cells are equally likely. */
TEST(draws_follow_the_weights_and_not_each_other) {
    const double scales[] = {1, DBL_MAX / 2, DBL_TRUE_MIN};
    for (size_t i = 0; i < LENGTH(scales); i++) {
        const double unit = scales[i];
        bh_mixer *mixer = OPEN(.sources = 4, NAMES("a", "b", "c", "d"),
                               WEIGHTS(unit, unit, unit, 2 * unit), .seed = i);
        size_t counts[25] = {0};
        size_t halves[2] = {0};
        for (int pair = 0; pair < 20000; pair++) {
            size_t cell = 0;
            for (size_t place = 0; place < 2; place++) {
                const size_t source = (size_t)step(mixer);
                cell = 5 * cell + source + (source == 3 ? halves[place]++ % 2 : 0);
            }
            counts[cell]++;
        }
        assert_true(unevenness(counts, LENGTH(counts)) < 4);
        bh_source_stats stats = BH_SOURCE_STATS_INIT;
        assert_int_equal(bh_mixer_get_source(mixer, 3, &stats), BH_OK);
        assert_near(stats.chance, 0.4, 1e-15);
        bh_mixer_close(mixer);
    }
}

TEST(dropping_takes_every_batch_once_and_progress_never_falls) {
    const bh_on_end drop[] = {BH_ON_END_DROP, BH_ON_END_DROP, BH_ON_END_DROP};
    for (int64_t seed = 0; seed < 50; seed++) {
        int64_t left[] = {2 + seed % 3, 5, 3 + seed};
        const int64_t total = left[0] + left[1] + left[2];
        bh_mixer *mixer = OPEN(.sources = 3, NAMES("a", "b", "c"), WEIGHTS(1, 1e-9, 5),
                               .lengths = left, .on_end = drop, .seed = (uint64_t)seed);
        bh_mixer_stats stats = BH_MIXER_STATS_INIT;
        for (int64_t source; (source = step(mixer)) >= 0;) {
            assert_true(left[source]-- > 0);
            assert_int_equal(bh_mixer_get_stats(mixer, &stats), BH_OK);
            assert_int_equal(stats.total_steps, total);
            assert_same(stats.progress, (double)stats.step / (double)total);
        }
        assert_int_equal(stats.step, total);
        assert_int_equal(step(mixer), -1);
        bh_mixer_close(mixer);
    }
}

TEST(calls_out_of_order_or_range_are_refused) {
    bh_mixer *mixer = open_mixer(mixing_config());
    assert_fails(mixer, bh_mixer_advance(mixer), BH_ERROR_ORDER, "no source has been drawn");
    assert_fails(mixer, bh_mixer_confirm(mixer, true), BH_ERROR_ORDER, "no source has been drawn");
    assert_fails(mixer, bh_mixer_draw(mixer, NULL), BH_ERROR_ARGUMENT, "bh_draw is NULL");
    assert_fails(mixer, bh_mixer_observe(mixer, 3, 1, 1), BH_ERROR_ARGUMENT, "no source 3");
    assert_fails(mixer, bh_mixer_observe(mixer, 1, 1, -1), BH_ERROR_ARGUMENT, "'books'");
    assert_fails(mixer, bh_mixer_observe_each(mixer, 1, NULL, 2), BH_ERROR_ARGUMENT, "from NULL");
    assert_fails(mixer, bh_mixer_load(mixer, BH_SOURCE_DIR "/tests/data/v1-each.ckpt", 0),
                 BH_ERROR_CHECKPOINT, "another kind");
    char drawn[MIXING_STEPS + 1] = "";
    assert_int_equal(mixing_run(mixer, INT64_MAX, NULL, drawn), BH_DONE);
    assert_string_equal(drawn, elaborate_draws);
    bh_mixer_close(mixer);
}

/* ---- Checkpoints ----------------------------------------------------------------------------- */

static const char stored[] = BH_SOURCE_DIR "/tests/data/v1.mix";

static bh_mixer *open_to_resume(void) {
    bh_mixer_config config = mixing_config();
    config.policy = config.policy_source = NULL;
    config.resuming = config.ignore_edits = true;
    return open_mixer(config);
}

TEST(the_stored_checkpoint_goes_on_with_its_own_script) {
    bh_mixer *mixer = open_to_resume();
    assert_int_equal(bh_mixer_load(mixer, stored, 0), BH_OK);
    char drawn[MIXING_STEPS + 1] = "";
    assert_int_equal(mixing_run(mixer, INT64_MAX, NULL, drawn), BH_DONE);
    assert_string_equal(drawn, elaborate_draws + SAVED_AT);
    bh_mixer_close(mixer);
}

/* With the checksum mended, so that the readers' own checks are reached. */
TEST(an_altered_checkpoint_is_refused_or_goes_on) {
    const blob saved = read_file(stored);
    bh_mixer *mixer = open_to_resume();
    size_t refused = 0;
    for (size_t at = 24; at + 8 < saved.size; at += at < 400 ? 3 : 11) {
        saved.bytes[at] ^= (char)0xff;
        mend_checkpoint(saved);
        if (bh_mixer_load_buffer(mixer, saved.bytes, saved.size, BH_LOAD_NEW_SCHEDULE) == BH_OK) {
            char drawn[MIXING_STEPS + 1] = "";
            const bh_status status = mixing_run(mixer, 6, NULL, drawn);
            assert_true(status == BH_OK || status == BH_DONE || status == BH_ERROR_POLICY);
        } else {
            refused++;
        }
        saved.bytes[at] ^= (char)0xff;
    }
    assert_true(refused > 30);
    bh_mixer_close(mixer);
    free(saved.bytes);
}

static int write_checkpoint(const char *path) {
    bh_mixer *mixer = open_mixer(mixing_config());
    char drawn[MIXING_STEPS + 1] = "";
    const bool written =
        mixing_run(mixer, SAVED_AT, NULL, drawn) == BH_OK && bh_mixer_save(mixer, path) == BH_OK;
    bh_mixer_close(mixer);
    return !written;
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "--write") == 0)
        return write_checkpoint(argv[2]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constant_weights_in_any_order_and_rounding_mode),
        cmocka_unit_test(the_temperature_schedule),
        cmocka_unit_test(a_mix_with_every_feature),
        cmocka_unit_test(draws_follow_the_weights_and_not_each_other),
        cmocka_unit_test(dropping_takes_every_batch_once_and_progress_never_falls),
        cmocka_unit_test(calls_out_of_order_or_range_are_refused),
        cmocka_unit_test(the_stored_checkpoint_goes_on_with_its_own_script),
        cmocka_unit_test(an_altered_checkpoint_is_refused_or_goes_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
