/* Fails the nth file call of each call, for every n, and kills a process at each call of a save. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "faults/inject.h"
#include "faults/scene.h"

static int open_files(void) {
    int count = 0;
    for (int file = 0; file < 256; file++)
        count += fcntl(file, F_GETFD) >= 0;
    return count;
}

typedef struct outcome {
    blob file; /* "run" */
    uint64_t ending;
} outcome;

static bool file_is(blob expected) {
    const blob stored = read_file("run");
    const bool same = same_bytes(stored, expected);
    free(stored.bytes);
    return same;
}

#define REQUIRE(condition)                                                                \
    if (!(condition))                                                                     \
    check_failed(__FILE__, __LINE__, "%s, with fault %d at call %ld%s: %s", chosen->name, \
                 wanted.kind, wanted.nth, wanted.lasting ? " and all later ones" : "", #condition)

/* Returns whether the fault struck. */
static bool try_fault(const scene *chosen, fault wanted, outcome expected) {
    const int files = open_files();
    rig *run = scene_set(chosen);
    const blob file_before = read_file("run");
    const blob before = rig_save(run);
    fault_arm(wanted);
    const bh_status status = chosen->act(run);
    const bool struck = fault_disarm();

    if (status != BH_OK) {
        REQUIRE(struck && wanted.kind == FAULT_FILE && status == BH_ERROR_FILE);
        REQUIRE(strstr(scene_error(run)->message, "Input/output error"));
        REQUIRE(fault_blocks_gained() == 0);
        REQUIRE(file_is(file_before));
        const blob after = rig_save(run);
        REQUIRE(same_bytes(after, before));
        free(after.bytes);
        assert_ok(run, chosen->act(run));
    }
    REQUIRE(file_is(expected.file));
    REQUIRE(access("run.partial", F_OK) != 0);
    REQUIRE(wanted.kind == FAULT_FILE || run->warning_count == 0);

    /* An edit that could not be read has had to wait for the next plan. */
    const bool put_off = strstr(chosen->name, "edit") && strstr(run->warnings, "cannot read");
    REQUIRE((elaborate_finish(run) == expected.ending) != put_off);
    rig_close(run);
    REQUIRE(open_files() == files);
    free(before.bytes);
    free(file_before.bytes);
    return struck;
}

static void sweep_scenes(fault_kind kind, bool lasting, long last_call) {
    long faults = 0;
    for (const scene *chosen = scenes; chosen < scenes + scene_count; chosen++) {
        rig *run = scene_set(chosen);
        assert_ok(run, chosen->act(run));
        const outcome expected = {read_file("run"), elaborate_finish(run)};
        rig_close(run);
        fault wanted = {kind, 1, lasting};
        while (wanted.nth <= last_call && try_fault(chosen, wanted, expected))
            wanted.nth++;
        faults += wanted.nth - 1;
        free(expected.file.bytes);
    }
    assert_true(faults > 0);
}

TEST(one_file_call_fails) {
    sweep_scenes(FAULT_FILE, false, LONG_MAX);
}

TEST(the_disk_fails_for_good) {
    sweep_scenes(FAULT_FILE, true, LONG_MAX);
}

TEST(a_signal_interrupts_a_call) {
    sweep_scenes(FAULT_INTERRUPTED, false, LONG_MAX);
}

TEST(reads_and_writes_come_up_short) {
    sweep_scenes(FAULT_SHORT, true, 1);
}

/* ---- Killed ---------------------------------------------------------------------------------- */

/* Returns whether the child was killed. */
static bool save_in_a_child(rig *run, long fatal_call) {
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        fault_arm((fault){FAULT_KILL, fatal_call, false});
        _exit(bh_pruner_save(run->pruner, "run") != BH_OK);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
    return status != 0;
}

TEST(a_run_that_is_killed_while_saving_resumes) {
    bh_config config = elaborate_config(FORM_EACH);
    config.samples = 2000;
    config.epochs = 3;
    rig *run = elaborate_open(config);
    elaborate_run(run, 1, 10);
    const blob older = rig_save(run);
    elaborate_train(run, 50);

    rig *resumed = elaborate_open(config);
    rig_load(resumed, older, 0);
    elaborate_run(resumed, 1, -1);
    const uint64_t ending = elaborate_finish(resumed);

    int found[2] = {0}; /* the older checkpoint, the newer */
    for (long call = 1, killed = true; killed; call++) {
        write_file("run", older);
        killed = save_in_a_child(run, call);
        assert_ok(resumed, bh_pruner_load(resumed->pruner, "run", 0));
        const bool newer = !file_is(older);
        assert_int_equal(rig_stats(resumed).cursor, newer ? 60 : 10);
        found[newer] += (int)killed;
        elaborate_run(resumed, 1, -1);
        assert_int_equal(elaborate_finish(resumed), ending);
    }
    assert_true(found[0] > 10 && found[1] > 0);
    assert_int_not_equal(access("run.partial", F_OK), 0);
    free(older.bytes);
    rig_close(resumed);
    rig_close(run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(one_file_call_fails),
        scratch_test(the_disk_fails_for_good),
        scratch_test(a_signal_interrupts_a_call),
        scratch_test(reads_and_writes_come_up_short),
        scratch_test(a_run_that_is_killed_while_saving_resumes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
