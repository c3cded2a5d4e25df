/* One training run under a pruning policy. */
#ifndef EXAMPLE_TRAIN_H
#define EXAMPLE_TRAIN_H

#include "billhook.h"
#include "mlp.h"
#include "task.h"

typedef struct training_recipe {
    bh_config config; /* names the policy, the epochs and the seed */
    bool batch_means; /* act as a host that only has each batch's mean loss */
} training_recipe;

typedef struct training_result {
    double accuracy; /* on the held-out samples */
    int64_t samples; /* trained on */
    double saved;    /* the share of an unpruned run's samples that was not trained on */
    bool weighted;   /* some plan's weights had a mean other than 1 */
    double seconds;
    double engine_seconds; /* the part of that spent outside the model */
} training_result;

/* On failure *error says why. */
bool train(mlp *model, const task *data, const training_recipe *recipe, training_result *result,
           bh_error *error);

#endif
