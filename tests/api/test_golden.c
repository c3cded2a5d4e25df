/* Plans must stay the same in every release. If this test fails, the change is wrong, not the
 * numbers: checkpoints and ranks of different builds rest on them.
 *
 * Each run pins its digests and, apart from them, the ids and weights as they were read, since a
 * digest covers the key of a shuffle and not its outcome. */
#include <inttypes.h>

#include "base/random.h"
#include "support/rig.h"
#include "support/scripts.h"

/* Most plans of these sizes are shuffled outright, by a narrow network, and by a wide one. */
enum {
    SMALL = 1000,
    MEDIUM = 20000,
    LARGE = 150000
};

typedef struct golden {
    const char *policy;
    int64_t samples;
    uint64_t digests; /* both are chained over all the plans of the run */
    uint64_t contents;
} golden;

static void check_runs(bh_config config, const golden *runs, size_t count) {
    int changed = 0;
    for (const golden *expected = runs; expected < runs + count; expected++) {
        config.policy = expected->policy;
        config.samples = expected->samples;
        rig *run = rig_open_config(config);
        uint64_t digests = 0;
        uint64_t contents = 0;
        while (rig_epoch(run, loss_is_noisy)) {
            digests = bh_random_bits(digests, run->plan.digest);
            contents = bh_random_bits(contents, rig_hash(run));
        }
        rig_close(run);
        if (digests == expected->digests && contents == expected->contents)
            continue;
        print_error("%s on %" PRId64 " samples gave 0x%016" PRIx64 ", 0x%016" PRIx64 "\n",
                    config.policy, config.samples, digests, contents);
        changed++;
    }
    assert_int_equal(changed, 0);
}

TEST(plans_with_the_default_settings_never_change) {
    const golden runs[] = {
        {"full", SMALL, 0xbd11869794df1857, 0x84bd797698d22101},
        {"full", MEDIUM, 0x74d827165555ce57, 0x4c76735e4fc13ca2},
        {"full", LARGE, 0xe46ca55745c9e1e4, 0x773373a245ec8d8f},
        {"random", SMALL, 0x28ad0634881b1290, 0xc522e8c8e8d9289c},
        {"random", MEDIUM, 0xcc07bb47abce30d7, 0x98743c4521e82bd1},
        {"random", LARGE, 0x6637c04a8e83137d, 0x5e4bef2674556a97},
        {"static", SMALL, 0xe0de7899f70b2577, 0x7fce5f00ac62461c},
        {"static", MEDIUM, 0x377b7a27c7e97076, 0x48d9e675201c4d1e},
        {"static", LARGE, 0xc4de0a3105591bd4, 0x74a386eb1d023dc9},
        {"infobatch", SMALL, 0xb3a3dc39457a7639, 0x2184ab98bb09e423},
        {"infobatch", MEDIUM, 0xc311c1dae1d517f7, 0x9b3c43125eba8f0d},
        {"infobatch", LARGE, 0xe619b52958beb464, 0xfd2246b57d2bce99},
        {"seta", SMALL, 0x0a213a2053c69912, 0xa649cde3da64fe91},
        {"seta", MEDIUM, 0xc94cc0f2c00c50e1, 0x099a036fec2a8386},
        {"seta", LARGE, 0xfc78b6a2d2b2b1ef, 0xcad8d97ec79edd42},
        {"repb", SMALL, 0x929ede0c33f78ff4, 0x920d5d1a77547796},
        {"repb", MEDIUM, 0x812d3ae655e8715f, 0x0c64e4dd96799b93},
        {"repb", LARGE, 0x5c88bf602c88bf26, 0x40b1351bd643e7bd},
        {EVERY_PRIMITIVE, SMALL, 0x117e036c5f5f1ff9, 0x3638bfa3a5a3f181},
        {EVERY_PRIMITIVE, MEDIUM, 0x095df64ffbdc8f52, 0x8d8c452d41ec2771},
        {EVERY_PRIMITIVE, LARGE, 0xd82e47047e1c8363, 0x4f812a5242c5540b},
    };
    check_runs(CONFIG(.epochs = 4), runs, LENGTH(runs));
}

TEST(plans_under_a_budget_in_whole_steps_never_change) {
    const golden runs[] = {
        {"full", SMALL, 0xa8cedf5ba73f271c, 0x708a88eae76a0d44},
        {"full", MEDIUM, 0x2ca41f08329f6a80, 0x913afd8bbfea928b},
        {"random", SMALL, 0xd1148ab38c70d87b, 0x064bffb3e642bca9},
        {"random", MEDIUM, 0x6d85884f9e79eb28, 0xed970cd542aa6040},
        {"static", SMALL, 0x8d466416f9b82732, 0x09d787d8ffa303dd},
        {"static", MEDIUM, 0x824d53971838a843, 0xa5c96032fcf3d5b1},
        {"infobatch", SMALL, 0x1887552d92df48a3, 0xdaf6b5c1f93cce7c},
        {"infobatch", MEDIUM, 0x9e053bc91a247b8b, 0xa51a85dbcaa6ef22},
        {"seta", SMALL, 0x1c978389811f5c17, 0xf0ed66910761e8f2},
        {"seta", MEDIUM, 0xb342485234bc7c31, 0x63f940ddbbe6cec0},
        {"repb", SMALL, 0x6d60e871d5c4dded, 0xa4684f8dc7ca48de},
        {"repb", MEDIUM, 0x9fad192f13d8fd0a, 0x7f4326ab9f37e747},
        {EVERY_PRIMITIVE, SMALL, 0x819771c25ff619d7, 0xf5c4f37d1ccdce6f},
        {EVERY_PRIMITIVE, MEDIUM, 0xf4bdf36255e3ab54, 0xf78db6925baa0d4d},
    };
    check_runs(CONFIG(.epochs = 5, .seed = 2024, .save = 0.37, .step_size = 384), runs,
               LENGTH(runs));
}

TEST(plans_with_decayed_scores_and_normalised_weights_never_change) {
    const golden runs[] = {
        {"infobatch", MEDIUM, 0xfffe610f43cd8f96, 0x528a5b87c2933df8},
        {"seta", MEDIUM, 0x2c2e5f3df51e8580, 0x34867f02705f6ada},
        {"repb", MEDIUM, 0x0c845a2d058aefb9, 0xe5942cd2bd98d111},
        {EVERY_PRIMITIVE, MEDIUM, 0x9b218eb63f8e6089, 0xdb49daf94bfc215e},
    };
    check_runs(
        CONFIG(.epochs = 5, .seed = UINT64_MAX, .score_decay = 0.9, .normalize_weights = true),
        runs, LENGTH(runs));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plans_with_the_default_settings_never_change),
        cmocka_unit_test(plans_under_a_budget_in_whole_steps_never_change),
        cmocka_unit_test(plans_with_decayed_scores_and_normalised_weights_never_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
