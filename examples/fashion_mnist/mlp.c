#include "mlp.h"

#include <cblas.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "draw.h"

static const float pixel_mean = 0.286F;
static const float pixel_deviation = 0.353F;
static const float momentum = 0.9F;
static const float weight_decay = 5e-4F;

/* A layer's parameters are its outputs x inputs weights, followed by its biases. */
typedef struct layer {
    int inputs;
    int outputs;
    float *parameters;
    float *gradient;
} layer;

struct mlp {
    layer first;
    layer second;
    double busy_seconds;

    /* Of both layers, one after the other. */
    float parameters[PARAMETERS];
    float gradient[PARAMETERS];
    float velocity[PARAMETERS];

    /* What the last forward pass leaves for the backward one. */
    int count;
    float input[BATCH_SIZE][PIXELS];
    float hidden[BATCH_SIZE][HIDDEN];
    float hidden_gradient[BATCH_SIZE][HIDDEN];
    float logit_gradient[BATCH_SIZE][CLASSES];
};

/* From -1 to below 1. */
static float draw(uint64_t *state) {
    return (float)(draw_bits(state) >> 40) * 0x1p-23F - 1;
}

static size_t weight_count(const layer *self) {
    return (size_t)self->inputs * (size_t)self->outputs;
}

static size_t parameter_count(const layer *self) {
    return weight_count(self) + (size_t)self->outputs;
}

static layer layer_new(mlp *model, size_t start, int inputs, int outputs, uint64_t *random) {
    const layer self = {inputs, outputs, model->parameters + start, model->gradient + start};
    for (size_t i = 0; i < parameter_count(&self); i++)
        self.parameters[i] = draw(random) / sqrtf((float)inputs);
    return self;
}

static void layer_forward(const layer *self, const float *input, int count, float *output) {
    const size_t width = (size_t)self->outputs;
    for (size_t row = 0; row < (size_t)count; row++)
        memcpy(output + row * width, self->parameters + weight_count(self), width * sizeof(float));
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, count, self->outputs, self->inputs, 1,
                input, self->inputs, self->parameters, self->inputs, 1, output, self->outputs);
}

static void layer_backward(const layer *self, const float *output_gradient, int count,
                           float *input_gradient) {
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, count, self->inputs, self->outputs, 1,
                output_gradient, self->outputs, self->parameters, self->inputs, 0, input_gradient,
                self->inputs);
}

/* ReLU makes most of the hidden units' slopes 0. Skipping those takes a third off a run's time,
 * against a product of matrices. */
static void layer_gradient(layer *self, const float *input, const float *output_gradient,
                           int count) {
    const size_t width = (size_t)self->inputs;
    for (int unit = 0; unit < self->outputs; unit++) {
        float *weight_gradient = self->gradient + (size_t)unit * width;
        float bias_gradient = 0;
        memset(weight_gradient, 0, width * sizeof(float));
        for (int row = 0; row < count; row++) {
            const float slope = output_gradient[row * self->outputs + unit];
            if (slope == 0)
                continue;
            cblas_saxpy(self->inputs, slope, input + (size_t)row * width, 1, weight_gradient, 1);
            bias_gradient += slope;
        }
        self->gradient[weight_count(self) + (size_t)unit] = bias_gradient;
    }
}

mlp *mlp_new(uint64_t seed) {
    /* Results then do not depend on the number of cores, and a busy machine costs little. */
    openblas_set_num_threads(1);

    mlp *model = calloc(1, sizeof *model);
    if (model) {
        model->first = layer_new(model, 0, PIXELS, HIDDEN, &seed);
        model->second = layer_new(model, parameter_count(&model->first), HIDDEN, CLASSES, &seed);
    }
    return model;
}

void mlp_free(mlp *model) {
    free(model);
}

static int largest(const float *logits) {
    int best = 0;
    for (int i = 1; i < CLASSES; i++)
        best = logits[i] > logits[best] ? i : best;
    return best;
}

/* Returns the loss, and fills in its gradient by the logits. */
static float cross_entropy(const float *logits, int label, float *gradient) {
    const float peak = logits[largest(logits)];
    float sum = 0;
    for (int i = 0; i < CLASSES; i++) {
        /* Chances below e^-50 change nothing, and would lead to slow subnormal numbers. */
        gradient[i] = logits[i] - peak < -50 ? 0 : expf(logits[i] - peak);
        sum += gradient[i];
    }
    for (int i = 0; i < CLASSES; i++)
        gradient[i] = gradient[i] / sum - (float)(i == label);
    return logf(sum) - (logits[label] - peak);
}

static void normalise(const uint8_t *restrict image, float *restrict input) {
    const float scale = 1 / (255 * pixel_deviation);
    for (int i = 0; i < PIXELS; i++)
        input[i] = (float)image[i] * scale - pixel_mean / pixel_deviation;
}

void mlp_forward(mlp *model, const dataset *data, const int64_t *ids, int count, float *losses,
                 uint8_t *correct) {
    const double start = clock_seconds();
    model->count = count;
    for (int row = 0; row < count; row++)
        normalise(data->images + ids[row] * PIXELS, model->input[row]);

    layer_forward(&model->first, (float *)model->input, count, (float *)model->hidden);
    for (int row = 0; row < count; row++)
        for (int i = 0; i < HIDDEN; i++)
            model->hidden[row][i] = model->hidden[row][i] > 0 ? model->hidden[row][i] : 0;

    float logits[BATCH_SIZE][CLASSES];
    layer_forward(&model->second, (float *)model->hidden, count, (float *)logits);
    for (int row = 0; row < count; row++) {
        const int label = data->labels[ids[row]];
        losses[row] = cross_entropy(logits[row], label, model->logit_gradient[row]);
        correct[row] = largest(logits[row]) == label;
    }
    model->busy_seconds += clock_seconds() - start;
}

float *mlp_backward(mlp *model, const float *weights) {
    const double start = clock_seconds();
    const int count = model->count;
    for (int row = 0; row < count; row++)
        for (int i = 0; i < CLASSES; i++)
            model->logit_gradient[row][i] *= weights[row] / (float)count;

    const float *logit_gradient = (float *)model->logit_gradient;
    float *hidden_gradient = (float *)model->hidden_gradient;
    layer_backward(&model->second, logit_gradient, count, hidden_gradient);
    for (int row = 0; row < count; row++)
        for (int i = 0; i < HIDDEN; i++) {
            const float slope = model->hidden_gradient[row][i];
            model->hidden_gradient[row][i] = model->hidden[row][i] > 0 ? slope : 0;
        }

    layer_gradient(&model->second, (float *)model->hidden, logit_gradient, count);
    layer_gradient(&model->first, (float *)model->input, hidden_gradient, count);
    model->busy_seconds += clock_seconds() - start;
    return model->gradient;
}

void mlp_descend(mlp *model, float learning_rate) {
    const double start = clock_seconds();
    for (int i = 0; i < PARAMETERS; i++) {
        const float gradient = model->gradient[i] + weight_decay * model->parameters[i];
        model->velocity[i] = momentum * model->velocity[i] + gradient;
        model->parameters[i] -= learning_rate * model->velocity[i];
    }
    model->busy_seconds += clock_seconds() - start;
}

double mlp_accuracy(mlp *model, const dataset *data) {
    int64_t right = 0;
    for (int64_t id = 0; id < data->count;) {
        int64_t ids[BATCH_SIZE];
        int count = 0;
        while (count < BATCH_SIZE && id < data->count)
            ids[count++] = id++;

        float losses[BATCH_SIZE];
        uint8_t correct[BATCH_SIZE];
        mlp_forward(model, data, ids, count, losses, correct);
        for (int i = 0; i < count; i++)
            right += correct[i];
    }
    return (double)right / (double)data->count;
}

double mlp_busy_seconds(const mlp *model) {
    return model->busy_seconds;
}
