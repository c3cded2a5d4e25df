#include "support/elaborate.h"

#include "base/hash.h"

const char *const form_names[FORM_COUNT] = {"equal", "levels", "each"};

bh_config elaborate_config(int form) {
    static const char *const params[FORM_COUNT] = {
        "{\"form\": \"equal\"}", "{\"form\": \"levels\"}", "{\"form\": \"each\"}"};
    static const char *const signals[] = {"margin"};
    static blob script;
    if (!script.bytes)
        script = read_file(ELABORATE_FILE);
    return CONFIG(.epochs = 6, .seed = 11, .policy = "elaborate.lua", .policy_source = script.bytes,
                  .params = params[form], .score_decay = 0.25, .signals = signals,
                  .signal_count = 1, .fingerprint = "toy data, second edition");
}

rig *elaborate_open(bh_config config) {
    return rig_labelled(rig_open_config(config));
}

static void report(rig *run, int64_t id) {
    const int64_t epoch = run->plan.epoch;
    const float loss = (id + epoch) % 17 == 0 ? NAN : loss_is_noisy(id, epoch);
    const float margin = loss_is_noisy(id, epoch + 100);
    bh_batch batch = BH_BATCH_INIT;
    batch.count = 1;
    batch.ids = &id;
    batch.losses = &loss;
    batch.signals = (const void *[]){&margin};
    if ((id + epoch) % 13 != 0) /* a skipped sample is trained, but has not reported */
        assert_ok(run, bh_pruner_observe(run->pruner, &batch, NULL));
}

void elaborate_train(rig *run, int64_t count) {
    const int64_t shards = run->config.shards;
    int64_t at = (rig_stats(run).cursor - run->plan.start + shards - 1) / shards;
    for (; at < run->plan.count && count > 0; at++, count--) {
        report(run, run->ids[at]);
        rig_advance(run, shards);
    }
}

void elaborate_run(rig *run, int epochs, int64_t count) {
    for (int epoch = 0; epoch < epochs + (count >= 0); epoch++) {
        assert_true(rig_plan(run));
        elaborate_train(run, epoch < epochs ? INT64_MAX : count);
    }
}

uint64_t elaborate_finish(rig *run) {
    uint64_t hash = 0;
    while (rig_plan(run)) {
        hash = bh_hash_word(bh_hash_word(hash, rig_hash(run)), run->plan.digest);
        elaborate_train(run, INT64_MAX);
    }
    for (int64_t id = 0; id < run->config.samples; id++)
        hash = bh_hash(hash, &(float){rig_score_of(run, id)}, sizeof(float));
    const bh_stats stats = rig_stats(run);
    const double figures[] = {(double)stats.spent, (double)stats.non_finite, stats.saved,
                              stats.saved_by_selection};
    return bh_hash(hash, figures, sizeof figures);
}
