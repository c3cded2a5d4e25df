/* Changing the policy of several ranks: rank 0 decides what is tried, and it is all or none. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "prune/pruner.h"
#include "support/rank_group.h"
#include "support/saved.h"

#define KEEPS(count) PLAN("return ctx:all():limit(" #count ")")
#define NEEDS_16_MIB PLAN("ctx:log('n', #('x'):rep(2 ^ 24)) return ctx:all():limit(20)")

enum {
    RANKS = 3
};

/* Each rank has a copy of its own, as on machines that share no disk. */
static const char *const paths[RANKS] = {"0.lua", "1.lua", "2.lua"};

static void edit(int32_t rank, const char *text) {
    write_text(paths[rank], text);
}

static rank_group *new_on_files(void) {
    rank_group *all = rank_group_new(RANKS, .watch = true);
    for (int32_t rank = 0; rank < RANKS; rank++) {
        edit(rank, KEEPS(10));
        rank_group_rig(all, rank)->config.policy = paths[rank];
    }
    return all;
}

static void check_next_epoch_keeps(rank_group *all, int64_t kept) {
    assert_true(rank_group_epoch(all, loss_is_id));
    assert_int_equal(rank_group_rig(all, all->size - 1)->plan.kept, kept);
}

static rank_group *start(rank_group *all) {
    assert_all_ok(all, call_open);
    check_next_epoch_keeps(all, 10);
    return all;
}

static void check_waiting(rank_group *all, bool expected) {
    assert_all_ok(all, call_ask);
    for (int32_t rank = 0; rank < all->size; rank++)
        assert_int_equal(all->members[rank].waiting, expected);
}

static void check_one_warning_each(const rank_group *all, const char *fragment) {
    assert_int_equal(rank_group_rig(all, 0)->warning_count, 1);
    assert_contains(rank_group_rig(all, 0)->warnings, fragment);
    for (int32_t rank = 1; rank < all->size; rank++)
        assert_string_equal(rank_group_rig(all, rank)->warnings, rank_group_rig(all, 0)->warnings);
}

static void hand_over(rig *run, const char *source, const char *params) {
    assert_ok(run, bh_pruner_reload(run->pruner, NULL, source, params));
}

/* ---- Edits ----------------------------------------------------------------------------------- */

TEST(only_the_file_of_rank_0_counts) {
    rank_group *all = start(new_on_files());
    edit(1, KEEPS(30));
    check_waiting(all, false);
    check_next_epoch_keeps(all, 10);
    edit(0, KEEPS(20));
    check_waiting(all, true);
    check_next_epoch_keeps(all, 20);
    check_waiting(all, false);

    all->line.traffic = (wire_traffic){0};
    check_next_epoch_keeps(all, 20);
    assert_int_equal(all->line.traffic.messages, 3); /* the script is not sent again */
    rank_group_close(all);
}

TEST(a_broken_edit_is_refused_once_by_all) {
    rank_group *all = start(new_on_files());
    edit(0, "return (");
    check_next_epoch_keeps(all, 10);
    check_next_epoch_keeps(all, 10);
    check_one_warning_each(all, "0.lua:1:");
    edit(0, KEEPS(20));
    check_next_epoch_keeps(all, 20);
    rank_group_close(all);
}

TEST(so_is_a_file_that_rank_0_cannot_read) {
    rank_group *all = start(new_on_files());
    assert_int_equal(remove(paths[0]), 0);
    assert_int_equal(mkdir(paths[0], 0700), 0);
    check_next_epoch_keeps(all, 10);
    check_next_epoch_keeps(all, 10);
    check_one_warning_each(all, "was refused");
    assert_int_equal(remove(paths[0]), 0);
    rank_group_close(all);
}

TEST(an_edit_that_fails_on_one_rank_is_refused_by_all) {
    rank_group *all = new_on_files();
    rank_group_rig(all, 2)->config.memory_limit = 8 << 20;
    start(all);
    edit(0, NEEDS_16_MIB);
    check_next_epoch_keeps(all, 10);
    check_one_warning_each(all, "the old one goes on: on rank 2:");
    rank_group_close(all);
}

static bool dawdle_over_a_large_block(void *user, size_t growth) {
    bool *once = user;
    if (growth >= 1 << 24 && *once) {
        *once = false;
        sleep(2);
    }
    return true;
}

TEST(so_is_one_that_times_out_on_one_rank) {
    rank_group *all = new_on_files();
    rank_group_rig(all, 1)->config.time_limit = 1.5;
    start(all);
    bool once = true;
    rank_group_rig(all, 1)->pruner->runner.heap.guard =
        (bh_heap_guard){dawdle_over_a_large_block, &once};
    edit(0, NEEDS_16_MIB);
    check_next_epoch_keeps(all, 10);
    check_one_warning_each(all, "stopped at the time limit of 1.5 s");
    rank_group_close(all);
}

TEST(any_rank_saves_that_a_refused_edit_was_undone) {
    rank_group *all = start(new_on_files());
    edit(0, "return (");
    check_next_epoch_keeps(all, 10);
    edit(0, KEEPS(10));
    rank_group_plan(all);

    const blob saved = rig_save(rank_group_rig(all, RANKS - 1));
    rig *resumed = rig_open(.policy = paths[RANKS - 1], .watch = true);
    rig_load(resumed, saved, 0);
    free(saved.bytes);
    rig_epoch(resumed, loss_is_id);
    edit(RANKS - 1, "return (");
    rig_plan(resumed);
    assert_contains(resumed->warnings, "was refused");
    rig_close(resumed);
    rank_group_close(all);
}

/* ---- Scripts that are handed over ------------------------------------------------------------ */

TEST(rank_0_may_be_the_only_one_to_get_a_script) {
    rank_group *all = start(rank_group_new(RANKS, .policy_source = KEEPS(10)));
    hand_over(rank_group_rig(all, 0), KEEPS(20), NULL);
    check_waiting(all, true);
    check_next_epoch_keeps(all, 20);
    for (int32_t rank = 0; rank < RANKS; rank++)
        hand_over(rank_group_rig(all, rank), KEEPS(30), NULL);
    check_next_epoch_keeps(all, 30);
    assert_int_equal(rank_group_rig(all, 1)->warning_count, 0);
    rank_group_close(all);
}

TEST(parameters_travel_too) {
    rank_group *all = rank_group_open(RANKS, .policy = "infobatch");
    rank_group_epoch(all, loss_is_id);
    hand_over(rank_group_rig(all, 0), NULL, "{\"ratio\": 0.9}");
    check_next_epoch_keeps(all, 55);
    rank_group_close(all);
}

TEST(what_another_rank_got_is_dropped_with_a_warning) {
    rank_group *all = start(rank_group_new(RANKS, .policy_source = KEEPS(10)));
    hand_over(rank_group_rig(all, 1), KEEPS(30), NULL);
    check_waiting(all, false);
    check_next_epoch_keeps(all, 10);
    assert_contains(rank_group_rig(all, 1)->warnings,
                    "rank 1 was handed a policy that rank 0 was not");

    hand_over(rank_group_rig(all, 0), KEEPS(20), NULL);
    hand_over(rank_group_rig(all, 2), KEEPS(30), NULL);
    check_next_epoch_keeps(all, 20);
    assert_contains(rank_group_rig(all, 2)->warnings, "rank 2 was handed");
    rank_group_close(all);
}

TEST(a_handed_script_stands_in_for_a_broken_edit) {
    rank_group *all = start(new_on_files());
    edit(0, KEEPS(20));
    rig *first = rank_group_rig(all, 0);
    assert_ok(first, bh_pruner_reload(first->pruner, paths[0], NULL, NULL));
    edit(0, PLAN("error('no')"));
    check_next_epoch_keeps(all, 20);
    check_one_warning_each(all, "0.lua:1: no");
    rank_group_close(all);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(only_the_file_of_rank_0_counts),
        scratch_test(a_broken_edit_is_refused_once_by_all),
        scratch_test(so_is_a_file_that_rank_0_cannot_read),
        scratch_test(an_edit_that_fails_on_one_rank_is_refused_by_all),
        scratch_test(so_is_one_that_times_out_on_one_rank),
        scratch_test(any_rank_saves_that_a_refused_edit_was_undone),
        scratch_test(rank_0_may_be_the_only_one_to_get_a_script),
        scratch_test(parameters_travel_too),
        scratch_test(what_another_rank_got_is_dropped_with_a_warning),
        scratch_test(a_handed_script_stands_in_for_a_broken_edit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
