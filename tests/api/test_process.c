/* What a pruner does to its host's process over a long run. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/elaborate.h"

/* A sanitizer holds on to freed memory, and finds leaks by itself. */
#ifdef BH_SYSTEM_MALLOC
#define RELOADS 300
#define MOST_GROWTH INT64_MAX
#else
#define RELOADS 10000
#define MOST_GROWTH (2 << 20)
#endif

/* This includes compiled code, which the engine does not count. */
static int64_t resident_bytes(void) {
    FILE *file = fopen("/proc/self/statm", "r");
    char line[128] = "";
    assert_true(file && fgets(line, sizeof line, file) && fclose(file) == 0);
    char *rest = NULL;
    assert_true(strtoll(line, &rest, 10) > 0);
    return strtoll(rest, NULL, 10) * sysconf(_SC_PAGESIZE);
}

/* Edits, texts that are handed over and, one time in ten, an edit that is refused. */
static void reload_and_plan(rig *run, int number) {
    char text[256];
    snprintf(text, sizeof text,
             PLAN("local n = %6d ctx.state.column = ctx.id / 3 + n for i = 1, 200 do n = n + i end "
                  "assert(n %% 10 ~= 5) return ctx:all():limit(n %% 50 + 1)"),
             number);
    if (number % 10 == 0) {
        assert_ok(run, bh_pruner_reload(run->pruner, NULL, text, NULL));
    } else {
        write_text("my.lua", text);
        if (number % 10 == 1)
            assert_ok(run, bh_pruner_reload(run->pruner, "my.lua", NULL, NULL));
    }
    rig_epoch(run, loss_is_id);
    assert_int_equal(run->plan.kept, number % 50 + (number % 10 != 5));
}

TEST(memory_stays_flat_over_ten_thousand_reloads) {
    rig *run = rig_open(.epochs = RELOADS, .watch = true);
    int64_t counted = 0;
    int64_t resident = 0;
    for (int number = 1; number <= RELOADS; number++) {
        reload_and_plan(run, number);
        if (number == RELOADS / 10) {
            counted = rig_stats(run).memory_bytes;
            resident = resident_bytes();
        }
    }
    assert_int_equal(run->warning_count, RELOADS / 10);
    /* Counts of visits take a few more bits by now. */
    assert_true(rig_stats(run).memory_bytes - counted < 2048);
    assert_true(resident_bytes() - resident < MOST_GROWTH);
    rig_close(run);
}

TEST(a_forked_child_plans_as_its_parent_does) {
    rig *run = rig_open(.samples = 140000, .policy = "seta", .threads = 3);
    rig_epoch(run, loss_is_noisy);
    int channel[2];
    assert_int_equal(pipe(channel), 0);
    const pid_t child = fork();
    assert_true(child >= 0);
    bh_plan plan = BH_PLAN_INIT;
    if (child == 0) {
        alarm(120); /* a child that hangs fails */
        _exit(bh_pruner_plan(run->pruner, &plan) != BH_OK ||
              write(channel[1], &plan, sizeof plan) != sizeof plan);
    }
    rig_plan(run);
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(read(channel[0], &plan, sizeof plan), sizeof plan);
    assert_int_equal(plan.digest, run->plan.digest);
    close(channel[0]);
    close(channel[1]);
    rig_close(run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(memory_stays_flat_over_ten_thousand_reloads),
        scratch_test(a_forked_child_plans_as_its_parent_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
