/* What only a C host sees of the events: the callback, classes and buffers. tests/cli has the rest.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/saved.h"

static char heard[1 << 16];

static void hear(void *user, const char *json) {
    (void)user;
    const size_t used = strlen(heard);
    snprintf(heard + used, sizeof heard - used, "%s\n", json);
}

static rig *listen_to(bh_config config) {
    heard[0] = '\0';
    config.on_event = hear;
    return rig_open_config(config);
}

TEST(the_callback_gets_the_lines_of_the_file) {
    rig *run = listen_to(CONFIG(.epochs = 2, .event_log = "events", .fingerprint = "\"a\"\n\xff",
                                .signal_count = 2, .signals = (const char *[]){"a", "b"}));
    while (rig_epoch(run, loss_is_id))
        continue;
    const blob lines = read_file("events");
    assert_string_equal(heard, lines.bytes);
    assert_contains(heard, "\"fingerprint\":\"\\\"a\\\"\\u000a\\ufffd\",\"signals\":[\"a\",\"b\"]");
    assert_contains(heard, "\n{\"event\":\"done\",");
    free(lines.bytes);
    rig_close(run);
}

TEST(a_buffer_has_no_path_and_asking_its_size_is_no_event) {
    rig *run = listen_to(CONFIG(.samples = 10));
    size_t size = 0;
    assert_ok(run, bh_pruner_save_buffer(run->pruner, NULL, 0, &size));
    assert_null(strstr(heard, "checkpoint"));
    char expected[64];
    snprintf(expected, sizeof expected, "\"path\":null,\"bytes\":%zu,", size);
    const blob saved = rig_save(run);
    assert_contains(strstr(heard, "\"checkpoint\""), expected);
    rig_load(run, saved, 0);
    assert_contains(strstr(heard, "\"resume\""), expected);
    free(saved.bytes);
    rig_close(run);
}

TEST(a_disk_that_was_full_for_a_while_leaves_no_empty_line) {
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit roomy;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &roomy), 0);
    rig *run = listen_to(CONFIG(.event_log = "events"));
    for (size_t room = 0; room <= 5; room += 5) {
        const blob before = read_file("events");
        const struct rlimit full = {before.size + room, roomy.rlim_max};
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &full), 0);
        rig_epoch(run, NULL);
        rig_epoch(run, NULL);
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &roomy), 0);
        snprintf(heard, sizeof heard, "%s", room ? "{\"eve\n" : "");
        rig_epoch(run, NULL);
        const blob after = read_file("events");
        assert_string_equal(after.bytes + before.size, heard);
        free(before.bytes);
        free(after.bytes);
    }
    assert_int_equal(run->warning_count, 2);
    assert_contains(run->warnings, "events are being lost: cannot write events: File too large");
    rig_close(run);
}

TEST(a_pipe_that_lost_its_reader_does_not_end_the_host) {
    signal(SIGPIPE, SIG_DFL);
    assert_int_equal(mkfifo("pipe", 0600), 0);
    const int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    rig *run = rig_open(.event_log = "pipe");
    close(reader);
    assert_true(rig_epoch(run, NULL));
    assert_contains(run->warnings, "events are being lost: cannot write pipe: Broken pipe");
    rig_close(run);
}

/* Classes first, first + 1 and first + 3, of 50, 30 and 20 samples. */
static void attach_labels(rig *run, double first) {
    double labels[100];
    for (int id = 0; id < 100; id++)
        labels[id] = first + (id >= 50) + 2 * (id >= 80);
    assert_ok(run, bh_pruner_attach(run->pruner, "label", labels, BH_FLOAT64, 100));
}

TEST(a_plan_that_drops_a_class_is_warned_of) {
    rig *run =
        listen_to(CONFIG(.policy_source = PLAN("return ctx:keep(ctx.id:lt(82 - ctx.epoch))")));
    attach_labels(run, 0);
    rig_epoch(run, NULL);
    assert_contains(heard, "\"classes\":[[0,50,50],[1,30,30],[3,1,20]]");
    assert_int_equal(run->warning_count, 0);
    rig_epoch(run, NULL);
    assert_contains(run->warnings,
                    "epoch 2: the plan drops every sample of class 3 (classes dropped: 1)");
    assert_contains(strstr(heard, "\"warning\""), "every sample of class 3");
    attach_labels(run, -1);
    rig_epoch(run, NULL);
    assert_contains(heard, "\"classes\":[[-1,50,50],[0,29,30],[2,0,20]]");
    assert_contains(run->warnings, "epoch 3: the plan drops every sample of class 2");
    rig_close(run);
}

TEST(the_last_scraps_of_a_budget_may_lack_a_class) {
    rig *run = rig_open(.epochs = 2, .save = 0.495);
    attach_labels(run, 0);
    rig_epoch(run, NULL);
    rig_epoch(run, NULL);
    assert_int_equal(run->plan.kept, 1);
    assert_string_equal(run->warnings, "");
    rig_close(run);
}

TEST(labels_that_are_no_classes_are_left_alone) {
    rig *run = listen_to(CONFIG(.policy_source = PLAN("return ctx:all():limit(2)")));
    double labels[100];
    for (int id = 0; id < 100; id++)
        labels[id] = id / 7.0;
    assert_ok(run, bh_pruner_attach(run->pruner, "label", labels, BH_FLOAT64, 100));
    rig_epoch(run, NULL);
    assert_null(strstr(heard, "classes"));
    assert_string_equal(run->warnings, "");
    rig_close(run);
}

TEST(without_a_callback_only_failures_go_to_standard_error) {
    const int terminal = dup(STDERR_FILENO);
    const int file = open("stderr", O_RDWR | O_CREAT, 0600);
    assert_true(terminal >= 0 && file >= 0 && dup2(file, STDERR_FILENO) >= 0);
    const bh_config config = CONFIG(.event_log = "/dev/full",
                                    .policy_source = PLAN("print('chatter') return ctx:all()"));
    bh_pruner *pruner = NULL;
    const bool planned =
        bh_pruner_open(&config, &pruner, NULL) == BH_OK && bh_pruner_plan(pruner, NULL) == BH_OK &&
        bh_pruner_advance(pruner, config.samples) == BH_OK &&
        bh_pruner_reload(pruner, "edit.lua", PLAN("error('\\27[2J oops')"), NULL) == BH_OK &&
        bh_pruner_plan(pruner, NULL) == BH_OK;
    bh_pruner_close(pruner);
    assert_true(dup2(terminal, STDERR_FILENO) >= 0 && planned);

    char text[1024] = "";
    assert_true(pread(file, text, sizeof text - 1, 0) > 0);
    assert_contains(text, "billhook: events are being lost");
    assert_contains(text, "edit.lua:1: ?[2J oops\n");
    assert_null(strstr(text, "chatter"));
    close(file);
    close(terminal);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_callback_gets_the_lines_of_the_file),
        scratch_test(a_buffer_has_no_path_and_asking_its_size_is_no_event),
        scratch_test(a_disk_that_was_full_for_a_while_leaves_no_empty_line),
        scratch_test(a_pipe_that_lost_its_reader_does_not_end_the_host),
        scratch_test(a_plan_that_drops_a_class_is_warned_of),
        scratch_test(the_last_scraps_of_a_budget_may_lack_a_class),
        scratch_test(labels_that_are_no_classes_are_left_alone),
        scratch_test(without_a_callback_only_failures_go_to_standard_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
