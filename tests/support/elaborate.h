/* A run with something in every corner of a checkpoint: a signal, a column, a fingerprint, decaying
 * and missing scores, and elaborate.lua as its policy. The files in tests/data/ are of this run, so
 * its settings and losses must stay as they are. */
#ifndef BH_TESTS_ELABORATE_H
#define BH_TESTS_ELABORATE_H

#include "support/saved.h"

#define ELABORATE_FILE BH_SOURCE_DIR "/tests/support/elaborate.lua"

/* Values of the policy's parameter `form`, each of which gives another kind of stored plan. */
enum {
    FORM_EQUAL,
    FORM_LEVELS,
    FORM_EACH,
    FORM_COUNT
};
extern const char *const form_names[FORM_COUNT];

/* 100 samples and 6 epochs, with the policy given as source text. */
bh_config elaborate_config(int form);

/* Opens the run, and attaches its column. */
rig *elaborate_open(bh_config config) __attribute__((returns_nonnull));

/* Trains on this shard's next `count` positions, or on all that are left if those are fewer. */
void elaborate_train(rig *run, int64_t count);

/* Plans and trains whole epochs, then `count` positions of one more unless that is negative. */
void elaborate_run(rig *run, int epochs, int64_t count);

/* Trains to the end of the run, from a new plan on. Gives a hash of every id and weight on the way,
 * and of the final scores and figures. */
uint64_t elaborate_finish(rig *run);

#endif
