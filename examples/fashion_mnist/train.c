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

typedef struct run {
    bh_pruner *pruner;
    mlp *model;
    const task *data;
    const training_recipe *recipe;
    bool weighted;
    double judging_seconds; /* spent on the held-out samples, which is not training */
} run;

/* A pruned run's steps are not known in advance, so the schedule follows the pruner's progress. */
static float learning_rate(const bh_pruner *pruner) {
    return (float)(0.1 * (1 + cos(M_PI * bh_pruner_progress(pruner))) / 2);
}

static void replace_by_mean(float *values, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += values[i];
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)(sum / (double)count);
}

static bh_status train_step(const run *self, int64_t first, int64_t count) {
    bh_pruner *pruner = self->pruner;
    mlp *model = self->model;

    /* The plan says which samples come next, and how much each of them counts. */
    int64_t ids[BATCH_SIZE];
    float weights[BATCH_SIZE];
    TRY(bh_pruner_read(pruner, first, count, ids, weights));

    float losses[BATCH_SIZE];
    uint8_t correct[BATCH_SIZE];
    mlp_forward(model, &self->data->train, ids, (int)count, losses, correct);
    if (self->recipe->batch_means) {
        replace_by_mean(losses, count);
        replace_by_mean(weights, count);
    }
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
    progress_note_step(losses, count);

    /* The cursor counts the samples of all processes. */
    return bh_pruner_advance(pruner, count * peers_count());
}

/* An edited policy would wait for the next epoch. To apply it at once, this ends the epoch early:
 * what is left of the plan returns to the budget, or without a budget is never trained on. */
static bh_status train_plan(const run *self, const bh_plan *plan) {
    const int64_t share = (BATCH_SIZE + peers_count() - 1) / peers_count();
    int64_t done = 0;
    bool edited = false;
    for (int64_t step = 1; done < plan->count && !edited; step++) {
        const int64_t count = plan->count - done < share ? plan->count - done : share;
        TRY(train_step(self, done, count));
        done += count;
        if (step % STEPS_PER_LOOK == 0)
            TRY(bh_pruner_change_waiting(self->pruner, &edited));
    }
    progress_show_epoch(plan, bh_pruner_progress(self->pruner));
    if (done < plan->count)
        progress_show_early_end(plan);
    return BH_OK;
}

/* Optional: `billhook report` draws what a host logs against the samples trained. */
static bh_status log_accuracy(run *self) {
    const double start = clock_seconds();
    const double accuracy = mlp_accuracy(self->model, &self->data->held_out);
    self->judging_seconds += clock_seconds() - start;
    return bh_pruner_log(self->pruner, "accuracy", accuracy);
}

static bh_status train_epochs(run *self) {
    /* Optional: a policy finds these as ctx.columns.label. */
    const dataset *data = &self->data->train;
    TRY(bh_pruner_attach(self->pruner, "label", data->labels, BH_UINT8, data->count));

    bh_plan plan = BH_PLAN_INIT;
    bh_status status;
    while ((status = bh_pruner_plan(self->pruner, &plan)) == BH_OK) {
        self->weighted |= plan.weight_sum != (double)plan.kept;
        TRY(train_plan(self, &plan));
        if (self->recipe->config.event_log)
            TRY(log_accuracy(self));
    }
    return status;
}

bool train(mlp *model, const task *data, const training_recipe *recipe, training_result *result,
           bh_error *error) {
    bh_config config = recipe->config;
    config.samples = data->train.count;
    /* Optional: a policy finds this as ctx.signals.correct. */
    config.signals = (const char *[]){"correct"};
    config.signal_count = 1;
    /* Under mpirun, each process trains on a shard of every plan. */
    config.transport = peers_transport();
    config.shard = peers_rank();
    config.shards = peers_count();

    const double start = clock_seconds();
    const double averaging = peers_busy_seconds();
    run self = {.model = model, .data = data, .recipe = recipe};
    if (bh_pruner_open(&config, &self.pruner, error) != BH_OK)
        return false;

    bh_stats stats = BH_STATS_INIT;
    const bool trained =
        train_epochs(&self) == BH_DONE && bh_pruner_stats(self.pruner, &stats) == BH_OK;
    if (!trained)
        *error = *bh_pruner_error(self.pruner);
    bh_pruner_close(self.pruner);

    const double seconds = clock_seconds() - start;
    const double in_model = mlp_busy_seconds(model) + peers_busy_seconds() - averaging;
    *result = (training_result){
        .accuracy = mlp_accuracy(model, &data->held_out),
        .samples = stats.spent,
        .saved = stats.saved,
        .weighted = self.weighted,
        .seconds = seconds - self.judging_seconds,
        .engine_seconds = seconds - in_model,
    };
    return trained;
}
