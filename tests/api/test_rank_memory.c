/* One rank runs out of memory, at each allocation in turn. The others must hear of it. */
#include "prune/pruner.h"
#include "support/rank_group.h"

/* The interpreter's thousands of allocations all fail the same way, so most are passed over. */
enum {
    INTERPRETER_STRIDE = 97
};

typedef struct shortage {
    bh_heap *heap;
    int left;     /* chances to fail that are still let through */
    bool lasting; /* all later allocations fail too */
    bool struck;
    int in_interpreter;
} shortage;

static bool allow(void *user, size_t growth) {
    (void)growth;
    shortage *lack = user;
    if (lack->struck)
        return !lack->lasting;
    const bool in_interpreter = lack->heap && lack->heap->guard.user != lack;
    if (in_interpreter && lack->in_interpreter++ % INTERPRETER_STRIDE != 0)
        return true;
    lack->struck = lack->left-- == 0;
    return !lack->struck;
}

static void impose(shortage *lack, bh_heap *heap) {
    lack->heap = heap;
    heap->guard = (bh_heap_guard){allow, lack};
}

/* ---- Opening --------------------------------------------------------------------------------- */

/* A pruner's heap is made inside the call, so the linker puts this in the way. */
void *real_owner_new(size_t size) __asm__("__real_bh_heap_owner_new");
void *guarded_owner_new(size_t size) __asm__("__wrap_bh_heap_owner_new");

static shortage at_opening;
static _Thread_local bool is_short;

void *guarded_owner_new(size_t size) {
    if (is_short && !allow(&at_opening, size))
        return NULL;
    bh_heap *heap = real_owner_new(size);
    if (is_short && heap)
        impose(&at_opening, heap);
    return heap;
}

static bh_status open_when_short(member *self) {
    is_short = true;
    return call_open(self);
}

static void sweep_opening(int32_t victim, bool lasting) {
    int refusals = 0;
    for (int n = 0; n == 0 || at_opening.struck; n++) {
        at_opening = (shortage){.left = n, .lasting = lasting};
        rank_group *all = rank_group_new(2, .policy = "infobatch");
        all->members[victim].instead = open_when_short;
        const bh_status status = rank_group_call(all, call_open);
        assert_true(status == BH_OK || (status == BH_ERROR_MEMORY && at_opening.struck));
        refusals += status != BH_OK;
        rank_group_close(all);
    }
    assert_true(refusals > 20);
}

TEST(opening_fails_on_all_ranks_or_none) {
    sweep_opening(0, false);
    sweep_opening(1, true);
}

/* ---- Planning -------------------------------------------------------------------------------- */

#define THINS PLAN("return ctx:all():thin(ctx.score:lt(ctx.score:mean()), 0.5)")

typedef struct scene {
    const char *running;
    const char *pending;
    int64_t epochs;
} scene;

static rank_group *set_up(scene setting) {
    rank_group *all = rank_group_open(2, .epochs = setting.epochs, .policy_source = setting.running,
                                      .on_error = BH_ON_ERROR_TRAIN_ALL);
    rank_group_epoch(all, loss_is_noisy);
    rig *first = rank_group_rig(all, 0);
    if (setting.pending)
        assert_ok(first, bh_pruner_reload(first->pruner, NULL, setting.pending, NULL));
    return all;
}

/* A failure changes nothing, so the same ranks try again until the shortage comes too late. */
static void sweep_planning(scene setting, int32_t victim, bool lasting) {
    rank_group *healthy = set_up(setting);
    const bh_status expected = rank_group_call(healthy, call_plan);
    assert_true(expected >= BH_OK);

    rank_group *all = set_up(setting);
    shortage lack = {0};
    int refusals = 0;
    for (int n = 0;; n++) {
        lack = (shortage){.left = n, .lasting = lasting};
        impose(&lack, &rank_group_rig(all, victim)->pruner->runner.heap);
        const bh_status status = rank_group_call(all, call_plan);
        if (status == BH_ERROR_MEMORY && lack.struck) {
            assert_contains(all->members[1 - victim].error.message, "on rank");
            assert_int_equal(rig_stats(rank_group_rig(all, 1 - victim)).epoch, 1);
            refusals++;
            continue;
        }
        assert_int_equal(status, expected);
        for (int32_t rank = 0; rank < 2; rank++)
            assert_int_equal(rank_group_rig(all, rank)->plan.digest,
                             rank_group_rig(healthy, 0)->plan.digest);
        rank_group_close(all);
        if (!lack.struck)
            break;
        all = set_up(setting);
    }
    assert_true(refusals > 2);
    rank_group_close(healthy);
}

static void sweep_both_ranks(scene setting) {
    sweep_planning(setting, 0, true);
    sweep_planning(setting, 1, false);
}

TEST(so_does_a_plan) {
    sweep_both_ranks((scene){.running = THINS});
}

TEST(so_does_a_change_of_policy) {
    sweep_both_ranks((scene){.running = PLAN("return ctx:all()"), .pending = THINS});
}

TEST(so_does_training_on_all_after_a_failure) {
    sweep_both_ranks((scene){.running = PLAN("error('no')")});
}

TEST(so_does_the_end_of_the_run) {
    sweep_both_ranks((scene){.running = THINS, .epochs = 1});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(opening_fails_on_all_ranks_or_none),
        cmocka_unit_test(so_does_a_plan),
        cmocka_unit_test(so_does_a_change_of_policy),
        cmocka_unit_test(so_does_training_on_all_after_a_failure),
        cmocka_unit_test(so_does_the_end_of_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
