/* Fails the nth allocation of each call, for every n: that one alone, and all from there on. */
#include <stdlib.h>
#include <string.h>

#include "faults/inject.h"
#include "faults/scene.h"

/* A script makes thousands of allocations. Under a sanitizer only some of those fail, to save time;
 * the plain build fails them all, and counts the blocks itself. */
#ifdef BH_SYSTEM_MALLOC
#define STRIDE_IN_SCRIPTS 13
#else
#define STRIDE_IN_SCRIPTS 1
#endif

typedef struct sweep {
    const scene *scene;
    fault fault;
    blob before; /* checkpoints, which hold all that later plans depend on */
    blob after;
    uint64_t ending;
} sweep;

#define REQUIRE(self, condition)                                                                   \
    if (!(condition))                                                                              \
    check_failed(__FILE__, __LINE__, "%s, with allocation %ld failing%s: %s", (self)->scene->name, \
                 (self)->fault.nth, (self)->fault.lasting ? " and all later ones" : "",            \
                 #condition)

static bool saves_as(rig *run, blob expected) {
    const blob saved = rig_save(run);
    const bool same = same_bytes(saved, expected);
    free(saved.bytes);
    return same;
}

static void rehearse(sweep *self) {
    rig *run = scene_set(self->scene);
    self->before = rig_save(run);
    assert_ok(run, self->scene->act(run));
    self->after = rig_save(run);
    self->ending = elaborate_finish(run);
    rig_close(run);
}

/* Fails ever later allocations of one pruner until the call succeeds, which it may although one
 * failed: an event can be lost, for example. Returns whether one did. */
static bool fail_until_it_works(sweep *self) {
    rig *run = scene_set(self->scene);
    for (;;) {
        self->fault.nth++;
        fault_arm(self->fault);
        const bh_status status = self->scene->act(run);
        const bool struck = fault_disarm();
        if (status == BH_OK) {
            REQUIRE(self, saves_as(run, self->after));
            REQUIRE(self, elaborate_finish(run) == self->ending);
            rig_close(run);
            return struck;
        }
        const char *message = scene_error(run)->message;
        REQUIRE(self, struck && status == BH_ERROR_MEMORY);
        REQUIRE(self,
                strstr(message, "out of memory") || strstr(message, "cannot start the thread"));
        REQUIRE(self, fault_blocks_gained() == 0);
        REQUIRE(self, saves_as(run, self->before));
        if (strstr(message, "while running"))
            self->fault.nth += STRIDE_IN_SCRIPTS - 1;
    }
}

static void sweep_scenes(bool lasting) {
    for (size_t i = 0; i < scene_count; i++) {
        sweep self = {.scene = &scenes[i], .fault = {FAULT_MEMORY, .lasting = lasting}};
        rehearse(&self);
        while (fail_until_it_works(&self))
            continue;
        REQUIRE(&self, self.fault.nth > 1);
        free(self.before.bytes);
        free(self.after.bytes);
    }
}

TEST(one_allocation_fails) {
    sweep_scenes(false);
}

TEST(memory_runs_out_for_good) {
    sweep_scenes(true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(one_allocation_fails),
        scratch_test(memory_runs_out_for_good),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
