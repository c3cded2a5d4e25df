/* A whole run from C. It needs every bundled dependency, and succeeds if samples were saved. */
#include <billhook.h>
#include <stdio.h>

enum {
    SAMPLES = 100,
    EPOCHS = 4
};

static bh_status train_epoch(bh_pruner *pruner, int64_t count) {
    int64_t ids[SAMPLES];
    float losses[SAMPLES];
    bh_status status = bh_pruner_read(pruner, 0, count, ids, NULL);
    if (status != BH_OK)
        return status;
    for (int64_t i = 0; i < count; i++)
        losses[i] = (float)ids[i];

    bh_batch batch = BH_BATCH_INIT;
    batch.count = count;
    batch.ids = ids;
    batch.losses = losses;
    status = bh_pruner_observe(pruner, &batch, NULL);
    return status == BH_OK ? bh_pruner_advance(pruner, count) : status;
}

int main(void) {
    bh_config config = BH_CONFIG_INIT;
    config.samples = SAMPLES;
    config.epochs = EPOCHS;
    config.policy = "infobatch";
    config.params = "{\"ratio\": 0.5}";

    bh_pruner *pruner;
    bh_error error;
    if (bh_pruner_open(&config, &pruner, &error) != BH_OK) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }

    int trained = 0;
    bh_status status = BH_OK;
    bh_plan plan = BH_PLAN_INIT;
    while (status == BH_OK && (status = bh_pruner_plan(pruner, &plan)) == BH_OK) {
        status = train_epoch(pruner, plan.count);
        trained += (int)plan.count;
    }
    if (status != BH_DONE)
        fprintf(stderr, "%s\n", bh_pruner_error(pruner)->message);
    bh_pruner_close(pruner);

    printf("trained on %d of %d samples\n", trained, SAMPLES * EPOCHS);
    return status == BH_DONE && trained > SAMPLES && trained < SAMPLES * EPOCHS ? 0 : 1;
}
