/* A training loop with billhook in it. Every call that a host needs is in this file. */
#include "train.h"

#include <math.h>

#include "clock.h"
#include "peers.h"
#include "progress.h"

#define TRY(call)                       \
    do {                                \
        const bh_status tried = (call); \
        if (tried != BH_OK)             \
            return tried;               \
    } while (0)

/* Asking for a change reads the policy's file, so it is not done at every step. */
enum {
    STEPS_PER_LOOK = 50
};

/* A pruned run's steps are not known in advance, so the schedule follows the pruner's progress. */
static float learning_rate(const bh_pruner *pruner) {
    return (float)(0.1 * (1 + cos(M_PI * bh_pruner_progress(pruner))) / 2);
}

static bh_status train_step(bh_pruner *pruner, mlp *model, const dataset *data, int64_t first,
                            int64_t count) {
    /* The plan says which samples come next, and how much each of them counts. */
    int64_t ids[BATCH_SIZE];
    float weights[BATCH_SIZE];
    TRY(bh_pruner_read(pruner, first, count, ids, weights));

    float losses[BATCH_SIZE];
    uint8_t correct[BATCH_SIZE];
    mlp_forward(model, data, ids, (int)count, losses, correct);
    peers_average(mlp_backward(model, weights), PARAMETERS);
    mlp_descend(model, learning_rate(pruner));

    /* The unweighted losses become the scores that the next plan is made from. */
    bh_batch batch = BH_BATCH_INIT;
    batch.count = count;
    batch.ids = ids;
    batch.losses = losses;
    batch.dtype = BH_FLOAT32;
    batch.signals = (const void *[]){correct};
    batch.signal_dtype = BH_UINT8;
    TRY(bh_pruner_observe(pruner, &batch, NULL));

    /* The cursor counts the samples of all processes. */
    return bh_pruner_advance(pruner, count * peers_count());
}

/* An edited policy would wait for the next epoch. To apply it at once, this ends the epoch early:
 * what is left of the plan returns to the budget, or without a budget is never trained on. */
static bh_status train_plan(bh_pruner *pruner, mlp *model, const dataset *data,
                            const bh_plan *plan) {
    const int64_t share = (BATCH_SIZE + peers_count() - 1) / peers_count();
    int64_t done = 0;
    bool edited = false;
    for (int64_t step = 1; done < plan->count && !edited; step++) {
        const int64_t count = plan->count - done < share ? plan->count - done : share;
        TRY(train_step(pruner, model, data, done, count));
        done += count;
        if (step % STEPS_PER_LOOK == 0)
            TRY(bh_pruner_change_waiting(pruner, &edited));
    }
    progress_show_epoch(plan, bh_pruner_progress(pruner));
    if (done < plan->count)
        progress_show_early_end(plan);
    return BH_OK;
}

static bh_status train_epochs(bh_pruner *pruner, mlp *model, const dataset *data) {
    /* Optional: a policy finds these as ctx.columns.label. */
    TRY(bh_pruner_attach(pruner, "label", data->labels, BH_UINT8, data->count));

    bh_plan plan = BH_PLAN_INIT;
    bh_status status;
    while ((status = bh_pruner_plan(pruner, &plan)) == BH_OK)
        TRY(train_plan(pruner, model, data, &plan));
    return status;
}

bool train(mlp *model, const dataset *data, bh_config config, training_cost *cost,
           bh_error *error) {
    config.samples = data->count;
    /* Optional: a policy finds this as ctx.signals.correct. */
    config.signals = (const char *[]){"correct"};
    config.signal_count = 1;
    /* Under mpirun, each process trains on a shard of every plan. */
    config.transport = peers_transport();
    config.shard = peers_rank();
    config.shards = peers_count();

    const double start = clock_seconds();
    const double averaging = peers_busy_seconds();
    bh_pruner *pruner;
    if (bh_pruner_open(&config, &pruner, error) != BH_OK)
        return false;

    bh_stats stats = BH_STATS_INIT;
    const bool trained =
        train_epochs(pruner, model, data) == BH_DONE && bh_pruner_stats(pruner, &stats) == BH_OK;
    if (!trained)
        *error = *bh_pruner_error(pruner);
    bh_pruner_close(pruner);

    const double seconds = clock_seconds() - start;
    const double in_model = mlp_busy_seconds(model) + peers_busy_seconds() - averaging;
    *cost = (training_cost){stats.saved, seconds, seconds - in_model};
    return trained;
}
