/* Any text as parameters is refused, or resolves to JSON that resolves to itself. */
#include <string.h>

#include "fuzz/fuzz.h"
#include "prune/pruner.h"
#include "support/rig.h"

static const char script[] =
    "return { plan = error, params = {"
    "  ratio = { default = 0.5, min = 0, max = 1 }, count = { integer = true }, any = {},"
    "  flag = { default = false }, text = { default = '' }, kind = { choices = { 'a', 'b' } } } }";

static bh_pruner *open_with(const char *params) {
    const bh_config config = CONFIG(.policy_source = script, .params = params);
    bh_pruner *pruner = NULL;
    const bh_status status = bh_pruner_open(&config, &pruner, NULL);
    REQUIRE(status == BH_OK || status == BH_ERROR_ARGUMENT);
    return pruner;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    char *text = memcpy(zeroed(size + 1, 1), bytes, size);
    bh_pruner *first = open_with(text);
    free(text);
    if (!first)
        return 0;
    const char *resolved = first->runner.policy.running.resolved;
    bh_pruner *second = open_with(resolved);
    REQUIRE(second && strcmp(second->runner.policy.running.resolved, resolved) == 0);
    bh_pruner_close(second);
    bh_pruner_close(first);
    return 0;
}
