/* A CUDA host: linear regression on made-up data, pruned by InfoBatch. Within an epoch, nothing
 * comes back from the GPU and nothing waits for it. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <billhook/cuda.h>

enum {
    SAMPLES = 1 << 16,
    FEATURES = 32,
    BATCH = 256,
    EPOCHS = 8,
    SKIPPED = 77
};

/* All that lives on the GPU. */
typedef struct workspace {
    int64_t ids[SAMPLES]; /* the epoch's plan */
    float model[FEATURES];
    float residuals[BATCH];
    float losses[BATCH];
    float weights[BATCH];
    float mean_loss;
} workspace;

/* ---- The model ------------------------------------------------------------------------------- */

/* From -1 to 1. Feature number FEATURES serves as noise. */
static __device__ float feature(int64_t id, unsigned index) {
    uint32_t bits = ((uint32_t)id * (FEATURES + 1) + index) * 0x9e3779b1U;
    bits = (bits ^ bits >> 15) * 0x85ebca6bU;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
    return (float)(bits >> 8) / (1 << 23) - 1;
}

static __host__ __device__ float true_coefficient(unsigned index) {
    return (float)index / FEATURES;
}

/* A thread for each sample of the batch. */
static __global__ void forward(workspace *space, const int64_t *ids) {
    const int64_t id = ids[threadIdx.x];
    float residual = 0.1F * feature(id, FEATURES);
    for (unsigned index = 0; index < FEATURES; index++)
        residual += (space->model[index] - true_coefficient(index)) * feature(id, index);
    space->residuals[threadIdx.x] = residual;
    space->losses[threadIdx.x] = residual * residual / 2;
}

/* A thread for each feature. The weights make up for the samples that the plan left out. */
static __global__ void descend(workspace *space, const int64_t *ids, float rate) {
    float gradient = 0;
    for (int i = 0; i < BATCH; i++)
        gradient += space->weights[i] * space->residuals[i] * feature(ids[i], threadIdx.x);
    space->model[threadIdx.x] -= rate * gradient / BATCH;
}

/* ---- Training -------------------------------------------------------------------------------- */

static void fail(const char *message) {
    fprintf(stderr, "regression: %s\n", message);
    exit(EXIT_FAILURE);
}

static void cuda(cudaError_t result) {
    if (result != cudaSuccess)
        fail(cudaGetErrorString(result));
}

static bh_status check(const bh_pruner *pruner, bh_status status) {
    if (status < BH_OK)
        fail(bh_pruner_error(pruner)->message);
    return status;
}

static void train_epoch(bh_pruner *pruner, int64_t count, workspace *space, cudaStream_t stream) {
    static int64_t ids[SAMPLES];
    check(pruner, bh_pruner_read(pruner, 0, count, ids, NULL));
    cuda(cudaMemcpyAsync(space->ids, ids, count * sizeof *ids, cudaMemcpyHostToDevice, stream));

    bh_batch batch = BH_BATCH_INIT;
    batch.count = BATCH;
    batch.losses = space->losses;
    batch.weights = space->weights;
    for (int64_t first = 0; first < count; first += BATCH) {
        const float rate = 0.5F * (float)(1 - bh_pruner_progress(pruner));
        batch.ids = space->ids + first;
        forward<<<1, BATCH, 0, stream>>>(space, batch.ids);
        check(pruner, bh_cuda_observe(pruner, &batch, &space->mean_loss, stream));
        descend<<<1, FEATURES, 0, stream>>>(space, batch.ids, rate);
        check(pruner, bh_pruner_advance(pruner, BATCH));
    }
    cuda(cudaGetLastError());
    cuda(cudaStreamSynchronize(stream));
}

static float largest_error(const workspace *space) {
    float model[FEATURES];
    cuda(cudaMemcpy(model, space->model, sizeof model, cudaMemcpyDeviceToHost));
    float largest = 0;
    for (unsigned index = 0; index < FEATURES; index++) {
        const float error = fabsf(model[index] - true_coefficient(index));
        largest = error > largest || isnan(error) ? error : largest;
    }
    return largest;
}

int main(void) {
    bh_error error;
    if (bh_cuda_devices(NULL, &error) != BH_OK) {
        printf("skipped: %s\n", error.message);
        return SKIPPED;
    }
    bh_config config = BH_CONFIG_INIT;
    config.samples = SAMPLES;
    config.epochs = EPOCHS;
    config.policy = "infobatch";
    config.step_size = BATCH; /* every plan is whole batches */
    bh_pruner *pruner;
    if (bh_pruner_open(&config, &pruner, &error) != BH_OK)
        fail(error.message);
    check(pruner, bh_cuda_attach(pruner, 0));

    cudaStream_t stream;
    workspace *space;
    cuda(cudaStreamCreate(&stream));
    cuda(cudaMalloc((void **)&space, sizeof *space));
    cuda(cudaMemsetAsync(space, 0, sizeof *space, stream));

    bh_plan plan = BH_PLAN_INIT;
    while (check(pruner, bh_pruner_plan(pruner, &plan)) == BH_OK) {
        train_epoch(pruner, plan.count, space, stream);
        float loss;
        cuda(cudaMemcpy(&loss, &space->mean_loss, sizeof loss, cudaMemcpyDeviceToHost));
        printf("epoch %d: %d samples, last loss %.5f\n", (int)plan.epoch, (int)plan.kept, loss);
    }
    const float off_by = largest_error(space);
    printf("the coefficients are right to within %.4f\n", off_by);

    bh_pruner_close(pruner);
    cuda(cudaFree(space));
    cuda(cudaStreamDestroy(stream));
    return off_by < 0.05F ? EXIT_SUCCESS : EXIT_FAILURE;
}
