/* Times policies by the sample, to set plain Lua loops beside the same rule on columns.
 *
 *     bench_loop SAMPLES POLICY...
 *
 * A plan is the merge of the losses, the script and the digest, in the processor's time. A policy's
 * own part is what it takes beyond `full`, whose script does nothing.
 */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "billhook.h"

enum {
    WARM_UP_EPOCHS = 2,
    TIMED_EPOCHS = 15,
    RUN_EPOCHS = 1000, /* so long that no policy reaches its closing, unpruned epochs */
    BATCH_SIZE = 4096
};

static _Noreturn void fail(const char *reason) {
    fprintf(stderr, "bench_loop: %s\n", reason);
    exit(EXIT_FAILURE);
}

static void check(const bh_pruner *pruner, bh_status status) {
    if (status != BH_OK)
        fail(bh_pruner_error(pruner)->message);
}

/* Log-normal, so that a branch on a loss cannot be predicted. */
static float random_loss(unsigned short *state) {
    const double normal = sqrt(-2 * log(1 - erand48(state))) * cos(2 * M_PI * erand48(state));
    return (float)exp(2 * normal - 3);
}

static void train(bh_pruner *pruner, const bh_plan *plan, const float *all_losses) {
    int64_t ids[BATCH_SIZE];
    float losses[BATCH_SIZE];
    bh_batch batch = BH_BATCH_INIT;
    batch.ids = ids;
    batch.losses = losses;
    for (int64_t first = 0; first < plan->count; first += BATCH_SIZE) {
        batch.count = plan->count - first < BATCH_SIZE ? plan->count - first : BATCH_SIZE;
        check(pruner, bh_pruner_read(pruner, first, batch.count, ids, NULL));
        for (int64_t i = 0; i < batch.count; i++)
            losses[i] = all_losses[ids[i]];
        check(pruner, bh_pruner_observe(pruner, &batch, NULL));
    }
    check(pruner, bh_pruner_advance(pruner, plan->count));
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median time of a plan, in nanoseconds a sample. */
static double measure(const char *policy, int64_t samples, const float *losses) {
    bh_config config = BH_CONFIG_INIT;
    config.samples = samples;
    config.epochs = RUN_EPOCHS;
    config.policy = policy;
    bh_pruner *pruner;
    bh_error error;
    if (bh_pruner_open(&config, &pruner, &error) != BH_OK)
        fail(error.message);

    double nanoseconds[TIMED_EPOCHS];
    bh_plan plan = BH_PLAN_INIT;
    for (int epoch = -WARM_UP_EPOCHS; epoch < TIMED_EPOCHS; epoch++) {
        const clock_t start = clock();
        check(pruner, bh_pruner_plan(pruner, &plan));
        if (epoch >= 0)
            nanoseconds[epoch] = 1e9 * (double)(clock() - start) / CLOCKS_PER_SEC / (double)samples;
        train(pruner, &plan, losses);
    }
    bh_pruner_close(pruner);
    qsort(nanoseconds, TIMED_EPOCHS, sizeof *nanoseconds, by_value);
    return nanoseconds[TIMED_EPOCHS / 2];
}

int main(int argc, char **argv) {
    const int64_t samples = argc > 2 ? strtoll(argv[1], NULL, 10) : 0;
    if (samples < 1)
        fail("usage: bench_loop SAMPLES POLICY...");
    float *losses = calloc((size_t)samples, sizeof *losses);
    if (!losses)
        fail("out of memory");
    unsigned short state[3] = {1, 2, 3};
    for (int64_t id = 0; id < samples; id++)
        losses[id] = random_loss(state);

    printf("\nNanoseconds a sample, at %" PRId64 " samples (aim: under 10)\n", samples);
    const double engine = measure("full", samples, losses);
    printf("whole plan  own part  policy\n%10.1f  %8s  full\n", engine, "");
    for (int i = 2; i < argc; i++) {
        const double whole = measure(argv[i], samples, losses);
        printf("%10.1f  %8.1f  %s\n", whole, whole - engine, argv[i]);
    }
    free(losses);
    return EXIT_SUCCESS;
}
