/* A 784-256-10 perceptron with ReLU, trained by SGD with momentum. It knows nothing of pruning. */
#ifndef EXAMPLE_MLP_H
#define EXAMPLE_MLP_H

#include "dataset.h"

enum {
    BATCH_SIZE = 128,
    HIDDEN = 256,
    PARAMETERS = (PIXELS + 1) * HIDDEN + (HIDDEN + 1) * CLASSES
};

typedef struct mlp mlp;

/* NULL if there is no memory. */
mlp *mlp_new(uint64_t seed);
void mlp_free(mlp *model);

/* For up to BATCH_SIZE samples, gives each one's cross-entropy and whether its class was right. */
void mlp_forward(mlp *model, const dataset *data, const int64_t *ids, int count, float *losses,
                 uint8_t *correct);

/* The gradient of sum(weight x loss) / count for the last mlp_forward: PARAMETERS values, which are
 * the model's own. The next call takes one step down them. */
float *mlp_backward(mlp *model, const float *weights);
void mlp_descend(mlp *model, float learning_rate);

double mlp_accuracy(mlp *model, const dataset *data);

/* The time spent in the calls above so far. */
double mlp_busy_seconds(const mlp *model);

#endif
