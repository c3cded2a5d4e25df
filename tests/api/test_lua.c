/* Runs the cases in tests/lua/, each as the policy of a small run of its own. The file
 * support/cases.lua there says how they are written, and what data they see. */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "support/rig.h"

#define FOLDER BH_SOURCE_DIR "/tests/lua/"

enum {
    SAMPLES = 8,
    MAX_CASES = 100
};

typedef struct lua_case {
    const char *path;
    const char *source;
    int number; /* from 1; case 0 prints the names of the others */
} lua_case;

static char *read_script(bh_heap *heap, const char *path) {
    char *text = NULL;
    size_t size = 0;
    bh_error error;
    if (bh_file_read(heap, path, 1 << 20, &text, &size, &error) != BH_OK)
        check_failed(__FILE__, __LINE__, "%s", error.message);
    return text;
}

/* A sandbox has no `require`, so the two files become one, which keeps the cases' line numbers. */
static char *join_with_support(const char *path) {
    bh_heap heap = {0};
    char *cases = read_script(&heap, path);
    char *support = read_script(&heap, FOLDER "support/cases.lua");
    char *source = NULL;
    if (asprintf(&source, "local function cases(...) %s end return (function(...) %s end)(cases)",
                 cases, support) < 0)
        abort();
    bh_free(cases);
    bh_free(support);
    return source;
}

static rig *open_case(const lua_case *subject) {
    static const char *const signals[] = {"correct"};
    static const float scores[SAMPLES] = {3, 1, NAN, 4, 1, 7, NAN, 2};
    static const float labels[SAMPLES] = {0, 0, 0, 1, 1, 1, 2, NAN};
    char params[32];
    snprintf(params, sizeof params, "{\"case\": %d}", subject->number);
    rig *run =
        rig_open(.samples = SAMPLES, .epochs = 4, .signals = signals, .signal_count = 1,
                 .policy = subject->path, .policy_source = subject->source, .params = params);
    assert_ok(run, bh_pruner_attach(run->pruner, "label", labels, BH_FLOAT32, SAMPLES));
    for (int64_t id = 0; id < SAMPLES; id++) {
        const bh_batch batch = {.size = sizeof batch,
                                .count = !isnan(scores[id]),
                                .ids = &id,
                                .losses = &scores[id],
                                .signals =
                                    (const void *[]){&(float){scores[id] < 3 ? 1.0F : 0.0F}}};
        assert_ok(run, bh_pruner_score(run->pruner, &batch));
    }
    return run;
}

static float loss_names_epoch_and_id(int64_t id, int64_t epoch) {
    return (float)(10 * epoch + id);
}

static void run_case(void **state) {
    rig *run = open_case(*state);
    while (!strstr(run->warnings, ": passed\n"))
        assert_true(rig_epoch(run, loss_names_epoch_and_id));
    rig_close(run);
}

static int run_file(const char *path) {
    char *source = join_with_support(path);
    rig *listing = open_case(&(lua_case){path, source, 0});
    rig_plan(listing);

    lua_case cases[MAX_CASES];
    struct CMUnitTest tests[MAX_CASES];
    size_t count = 0;
    char *rest = strchr(listing->warnings, '\t');
    for (const char *name; count < MAX_CASES && (name = strtok_r(NULL, "\t\n", &rest)); count++) {
        cases[count] = (lua_case){path, source, (int)count + 1};
        tests[count] = (struct CMUnitTest){name, run_case, .initial_state = &cases[count]};
    }
    assert_in_range(count, 1, MAX_CASES - 1);
    const int failures = _cmocka_run_group_tests(path, tests, count, NULL, NULL);
    rig_close(listing);
    free(source);
    return failures;
}

static int is_script(const struct dirent *file) {
    const char *dot = strrchr(file->d_name, '.');
    return dot && strcmp(dot, ".lua") == 0;
}

int main(void) {
    struct dirent **files = NULL;
    const int count = scandir(FOLDER, &files, is_script, alphasort);
    int failures = 0;
    for (int i = 0; i < count; i++) {
        char path[sizeof FOLDER + sizeof files[i]->d_name];
        snprintf(path, sizeof path, "%s%s", FOLDER, files[i]->d_name);
        failures += run_file(path);
        free(files[i]);
    }
    free(files);
    return count < 1 || failures > 0;
}
