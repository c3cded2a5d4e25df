/* One training run under a pruning policy. */
#ifndef EXAMPLE_TRAIN_H
#define EXAMPLE_TRAIN_H

#include "billhook.h"
#include "dataset.h"
#include "mlp.h"

typedef struct training_cost {
    double saved; /* the share of an unpruned run's samples that was not trained on */
    double seconds;
    double engine_seconds; /* the part of that spent outside the model */
} training_cost;

/* `config` names the policy, the epochs and the seed. On failure *error says why. */
bool train(mlp *model, const dataset *data, bh_config config, training_cost *cost, bh_error *error);

#endif
