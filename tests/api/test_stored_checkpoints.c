/* Every build must open the checkpoints in tests/data/, and go on from them as their run did. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/elaborate.h"

/* In the middle of epoch 3 of a run with a budget, with new parameters waiting. */
static bh_config stored_config(int form) {
    bh_config config = elaborate_config(form);
    config.save = 0.55;
    config.step_size = 2;
    return config;
}

static int write_checkpoints(const char *prefix) {
    for (int form = 0; form < FORM_COUNT; form++) {
        rig *run = elaborate_open(stored_config(form));
        elaborate_run(run, 2, 14);
        char text[4096];
        snprintf(text, sizeof text, "{\"form\": \"%s\", \"keep\": 0.8}", form_names[form]);
        assert_ok(run, bh_pruner_reload(run->pruner, NULL, NULL, text));
        snprintf(text, sizeof text, "%s-%s.ckpt", prefix, form_names[form]);
        assert_ok(run, bh_pruner_save(run->pruner, text));

        /* What the unbroken run goes on to do, for the table below. */
        printf("{0x%016jx", (uintmax_t)run->plan.digest);
        elaborate_train(run, INT64_MAX);
        printf(", 0x%016jx},\n", (uintmax_t)elaborate_finish(run));
        rig_close(run);
    }
    return 0;
}

TEST(version_1_resumes_to_its_pinned_digests) {
    static const struct {
        uint64_t plan;
        uint64_t ending;
    } pinned[FORM_COUNT] = {
        {0x9455b7941de5fb9c, 0xbd55046f8b90b46a},
        {0x46fa8482249fd194, 0xf43a744c0d7c216a},
        {0x23f448bf311b571e, 0x45abbc76c7743cc4},
    };
    for (int form = 0; form < FORM_COUNT; form++) {
        bh_config config = stored_config(form);
        config.resuming = true;
        config.policy = config.policy_source = config.params = NULL;
        char path[4096];
        snprintf(path, sizeof path, BH_SOURCE_DIR "/tests/data/v1-%s.ckpt", form_names[form]);
        rig *run = elaborate_open(config);
        assert_ok(run, bh_pruner_load(run->pruner, path, 0));
        elaborate_run(run, 1, -1);
        assert_int_equal(run->plan.epoch, 3);
        assert_int_equal(run->plan.start, 14);
        assert_int_equal(run->plan.digest, pinned[form].plan);
        assert_int_equal(elaborate_finish(run), pinned[form].ending);
        assert_int_equal(rig_stats(run).spent, 270);
        rig_close(run);
    }
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "--write") == 0)
        return write_checkpoints(argv[2]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_1_resumes_to_its_pinned_digests),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
