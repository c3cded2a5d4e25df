/* billhook's side of compare.py: times the kernels on GPU 0, and prints a JSON line a case.
 *
 * Usage: measure_gpu [--small]    --small only shows that the benchmark works */
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "billhook/cuda.h"

enum {
    SAMPLES = 1 << 20,
    BATCH = 128,
    MAX_ROUNDS = 9,
    SKIPPED = 77
};

typedef struct bench {
    int rounds;
    int steps;   /* a round, for a loss a sample */
    int repeats; /* a round, for tokens */
    int64_t tokens;

    bh_pruner *pruner;
    cudaStream_t stream;
    int64_t *pinned_ids;
    int64_t *ids;
    float *weights;
    void *losses;
    void *copy;
    uint8_t *mask;
    bh_cuda_totals *totals;

    bh_batch batch;
    bh_tokens layout;
    size_t loss_bytes;
    bh_dtype weight_dtype;
} bench;

static _Noreturn void fail(const char *message) {
    fprintf(stderr, "measure_gpu: %s\n", message);
    exit(EXIT_FAILURE);
}

static void cuda(cudaError_t result) {
    if (result != cudaSuccess)
        fail(cudaGetErrorString(result));
}

static void check(const bench *self, bh_status status) {
    if (status != BH_OK)
        fail(bh_pruner_error(self->pruner)->message);
}

static void *on_device(size_t bytes) {
    void *array;
    cuda(cudaMalloc(&array, bytes));
    return array;
}

static void fill(void *array, const void *element, size_t size, size_t count) {
    char *values = malloc(size * count);
    if (!values)
        fail("out of memory");
    for (size_t i = 0; i < count; i++)
        memcpy(values + i * size, element, size);
    cuda(cudaMemcpy(array, values, size * count, cudaMemcpyHostToDevice));
    cuda(cudaDeviceSynchronize());
    free(values);
}

static void set_up(bench *self) {
    bh_config config = BH_CONFIG_INIT;
    config.samples = SAMPLES;
    config.epochs = 1;
    config.policy = "full";
    bh_error error;
    if (bh_pruner_open(&config, &self->pruner, &error) != BH_OK)
        fail(error.message);
    check(self, bh_cuda_attach(self->pruner, 0));
    check(self, bh_pruner_plan(self->pruner, NULL));

    const size_t id_bytes = SAMPLES * sizeof(int64_t);
    cuda(cudaStreamCreateWithFlags(&self->stream, cudaStreamNonBlocking));
    cuda(cudaMallocHost((void **)&self->pinned_ids, id_bytes));
    check(self, bh_pruner_read(self->pruner, 0, SAMPLES, self->pinned_ids, NULL));
    self->ids = on_device(id_bytes);
    cuda(cudaMemcpy(self->ids, self->pinned_ids, id_bytes, cudaMemcpyHostToDevice));
    self->weights = on_device(SAMPLES * sizeof(float));
    self->losses = on_device((size_t)self->tokens * sizeof(float));
    self->copy = on_device((size_t)self->tokens * sizeof(float));
    self->mask = on_device((size_t)self->tokens);
    self->totals = on_device(sizeof *self->totals);
    fill(self->mask, (uint8_t[]){1, 1, 0, 1}, 4, (size_t)self->tokens / 4);
    self->batch =
        (bh_batch){.size = sizeof(bh_batch), .losses = self->losses, .weights = self->weights};
}

/* ---- Timing ---------------------------------------------------------------------------------- */

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static int rising(const void *left, const void *right) {
    const double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

/* Seconds a call, until the GPU has finished: the median of the rounds that follow a first one. */
static double time_calls(bench *self, void (*call)(bench *self, int index), int calls) {
    double seconds[1 + MAX_ROUNDS];
    for (int round = 0; round <= self->rounds; round++) {
        const double began = now();
        for (int index = 0; index < calls; index++)
            call(self, index);
        cuda(cudaStreamSynchronize(self->stream));
        seconds[round] = (now() - began) / calls;
    }
    check(self, bh_cuda_wait(self->pruner));
    qsort(seconds + 1, (size_t)self->rounds, sizeof *seconds, rising);
    return seconds[1 + self->rounds / 2];
}

/* ---- A loss a sample ------------------------------------------------------------------------- */

static void step(bench *self, int index) {
    self->batch.ids = self->ids + (size_t)index * BATCH;
    check(self, bh_cuda_observe(self->pruner, &self->batch, self->totals, self->stream));
}

static void step_with_ids(bench *self, int index) {
    const size_t first = (size_t)index * BATCH;
    cuda(cudaMemcpyAsync(self->ids + first, self->pinned_ids + first, BATCH * sizeof(int64_t),
                         cudaMemcpyHostToDevice, self->stream));
    step(self, index);
}

static void measure_steps(bench *self) {
    fill(self->losses, &(float){1.5F}, sizeof(float), BATCH);
    self->batch.count = BATCH;
    const double alone = time_calls(self, step, self->steps);
    const double with_ids = time_calls(self, step_with_ids, self->steps);
    float mean;
    cuda(cudaMemcpy(&mean, self->totals, sizeof mean, cudaMemcpyDeviceToHost));
    if (mean != 1.5F)
        fail("the mean is wrong");
    printf("{\"samples\": %d, \"batch\": %d, \"seconds\": %g, \"seconds_with_ids\": %g}\n", SAMPLES,
           BATCH, alone, with_ids);
}

/* ---- A loss a token -------------------------------------------------------------------------- */

static void report_tokens(bench *self, int index __attribute__((unused))) {
    check(self, bh_cuda_observe_tokens(self->pruner, &self->batch, &self->layout, self->totals,
                                       self->stream));
}

static void copy_losses(bench *self, int index __attribute__((unused))) {
    cuda(cudaMemcpyAsync(self->copy, self->losses, self->loss_bytes, cudaMemcpyDeviceToDevice,
                         self->stream));
}

/* A copy moves each byte twice; the kernel reads each loss and its byte of mask once. */
static void measure_tokens(bench *self, const char *type, size_t size, int64_t rows) {
    self->batch.ids = self->ids;
    self->batch.count = rows;
    self->layout =
        (bh_tokens){.size = sizeof(bh_tokens), .length = self->tokens / rows, .mask = self->mask};
    self->loss_bytes = (size_t)self->tokens * size;
    const double kernel = time_calls(self, report_tokens, self->repeats);
    const double copy = time_calls(self, copy_losses, self->repeats);
    bh_cuda_totals totals;
    cuda(cudaMemcpy(&totals, self->totals, sizeof totals, cudaMemcpyDeviceToHost));
    if (totals.unmasked != self->tokens / 4 * 3 ||
        totals.weighted_sum != 1.5 * (double)totals.unmasked)
        fail("the totals are wrong");
    printf("{\"type\": \"%s\", \"rows\": %lld, \"length\": %lld, \"seconds\": %g, "
           "\"bytes_a_second\": %g, \"copied_a_second\": %g}\n",
           type, (long long)rows, (long long)self->layout.length, kernel,
           (double)self->tokens * (double)(size + 1) / kernel, 2 * (double)self->loss_bytes / copy);
}

static void measure_shapes(bench *self, bh_dtype dtype, const char *type, const void *loss,
                           size_t size) {
    fill(self->losses, loss, size, (size_t)self->tokens);
    self->batch.dtype = dtype;
    const int64_t rows[] = {1, 8, 512, self->tokens / 2048, self->tokens / 128};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        measure_tokens(self, type, size, rows[i]);
}

/* ---- A sparsity mask ------------------------------------------------------------------------- */

static void apply_mask(bench *self, int index __attribute__((unused))) {
    bh_error error;
    if (bh_cuda_apply_mask(0, self->losses, self->weight_dtype, self->tokens, self->mask, 0,
                           self->stream, &error) != BH_OK)
        fail(error.message);
}

/* The losses' array stands in for the weights, and the tokens' mask for the bits. */
static void measure_mask(bench *self, bh_dtype dtype, const char *type, const void *weight,
                         size_t size) {
    fill(self->losses, weight, size, (size_t)self->tokens);
    fill(self->mask, &(uint8_t){0x55}, 1, (size_t)self->tokens / 8);
    self->weight_dtype = dtype;
    self->loss_bytes = (size_t)self->tokens * size;
    const double kernel = time_calls(self, apply_mask, self->repeats);
    const double copy = time_calls(self, copy_losses, self->repeats);
    char last[2 * sizeof(float)];
    cuda(cudaMemcpy(last, (char *)self->losses + self->loss_bytes - 2 * size, 2 * size,
                    cudaMemcpyDeviceToHost));
    if (memcmp(last, weight, size) != 0 || memcmp(last + size, &(uint32_t){0}, size) != 0)
        fail("the masked weights are wrong");
    printf("{\"type\": \"%s\", \"weights\": %lld, \"seconds\": %g, \"copy_seconds\": %g}\n", type,
           (long long)self->tokens, kernel, copy);
}

int main(int argc, char **argv) {
    const bool small = argc == 2 && strcmp(argv[1], "--small") == 0;
    if (argc > 1 && !small)
        fail("the only option is --small");
    bh_error error;
    if (bh_cuda_devices(NULL, &error) != BH_OK) {
        printf("skipped: %s\n", error.message);
        return SKIPPED;
    }
    /* 2^27 tokens are several times any GPU's cache, so each call reads them from memory. */
    static bench self = {.rounds = MAX_ROUNDS, .steps = 2000, .repeats = 20, .tokens = 1 << 27};
    if (small)
        self = (bench){.rounds = 1, .steps = 3, .repeats = 1, .tokens = 1 << 15};
    set_up(&self);
    measure_steps(&self);
    measure_shapes(&self, BH_FLOAT32, "float32", &(float){1.5F}, sizeof(float));
    measure_shapes(&self, BH_BFLOAT16, "bfloat16", &(uint16_t){0x3fc0}, sizeof(uint16_t));
    measure_mask(&self, BH_FLOAT32, "float32", &(float){1.5F}, sizeof(float));
    measure_mask(&self, BH_BFLOAT16, "bfloat16", &(uint16_t){0x3fc0}, sizeof(uint16_t));
    bh_pruner_close(self.pruner);
    return EXIT_SUCCESS;
}
