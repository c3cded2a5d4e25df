/* A pruner under test, with its current plan read out and its warnings caught.
 *
 *     rig *run = rig_open(.samples = 10, .policy_source = PLAN("return ctx:all():limit(4)"));
 *     rig_epoch(run, loss_is_id);
 *     assert_int_equal(run->plan.kept, 4);
 *     assert_refused(run, bh_pruner_advance(run->pruner, 1), BH_ERROR_ARGUMENT, "has 0 left");
 *     rig_close(run);
 *
 * Every rig_ function fails the test, with the engine's message, if the call behind it fails. */
#ifndef BH_TESTS_RIG_H
#define BH_TESTS_RIG_H

#include "billhook.h"
#include "support/check.h"

/* A policy from the body of its plan function, which starts on line 1. */
#define PLAN(body) "return { plan = function(ctx, p) " body " end }"

typedef struct rig {
    bh_config config;
    bh_pruner *pruner;
    bh_plan plan;
    int64_t *ids; /* this shard's plan.count positions */
    float *weights;
    int warning_count;
    char warnings[8192]; /* a line each, for as long as there is room */
} rig;

/* A config from designated initialisers. What is left at 0 becomes 100 samples, 10 epochs, one
 * shard, one thread and no budget, and the policy "full", or "test.lua" if there is source text. */
#define CONFIG(...) rig_complete((bh_config){__VA_ARGS__})
bh_config rig_complete(bh_config config);

#define rig_open(...) rig_open_config(CONFIG(__VA_ARGS__))
rig *rig_open_config(bh_config config) __attribute__((returns_nonnull));
rig *rig_new(bh_config config) __attribute__((returns_nonnull)); /* without its pruner yet */
void rig_close(rig *run);

/* Attaches the column "label", of three classes. */
rig *rig_labelled(rig *run) __attribute__((returns_nonnull));

/* With the column and the signal that some built-in policies need. rig_train reports no signal. */
rig *rig_open_for_builtin(bh_config config) __attribute__((returns_nonnull));

/* ---- Training -------------------------------------------------------------------------------- */

typedef float (*loss_fn)(int64_t id, int64_t epoch);
float loss_is_id(int64_t id, int64_t epoch);
float loss_is_noisy(int64_t id, int64_t epoch); /* skewed, with ties, and new in each epoch */

/* Plans, and reads the plan out. Returns false once the run is done. */
bool rig_plan(rig *run);
void rig_read(rig *run); /* the second half of that */

/* Reports this shard's whole plan, unless `loss` is NULL, and advances to the plan's end. */
void rig_train(rig *run, loss_fn loss);

/* rig_plan, then rig_train. */
bool rig_epoch(rig *run, loss_fn loss);

void rig_observe(rig *run, int64_t id, float loss);
void rig_advance(rig *run, int64_t samples);

/* A score-only report for every sample, with the losses of epoch 0. */
void rig_score_all(rig *run, loss_fn loss);

/* ---- Looking --------------------------------------------------------------------------------- */

bh_stats rig_stats(rig *run);
float rig_score_of(rig *run, int64_t id);

/* The weight that this shard read for an id, or 0 if it did not read the id. */
float rig_weight_of(const rig *run, int64_t id);

/* Of the ids and weights as they were read. It shares no code with the engine's digest. */
uint64_t rig_hash(const rig *run);

/* ---- Checks ---------------------------------------------------------------------------------- */

#define assert_ok(run, call) check_status(call, run, BH_OK, NULL, __FILE__, __LINE__)
#define assert_refused(run, call, status, fragment) \
    check_status(call, run, status, fragment, __FILE__, __LINE__)
#define assert_plan_fails(run, fragment) \
    assert_refused(run, bh_pruner_plan((run)->pruner, NULL), BH_ERROR_POLICY, fragment)
#define assert_open_refused(config, status, fragment) \
    check_open_refused(config, status, fragment, __FILE__, __LINE__)

/* That this shard read no id twice, and none out of range. */
#define assert_distinct_ids(run) check_distinct_ids(run, __FILE__, __LINE__)

void check_status(bh_status actual, const rig *run, bh_status expected, const char *fragment,
                  const char *file, int line);
void check_open_refused(bh_config config, bh_status expected, const char *fragment,
                        const char *file, int line);
void check_distinct_ids(const rig *run, const char *file, int line);

#endif
