/* billhook's side of the benchmark. baseline.py takes the same arguments and prints the same JSON.
 *
 *     bench_measure POLICY LOSSES SAMPLES WARM_UP TIMED
 *
 * LOSSES holds rows of SAMPLES raw float32 values, which the epochs report in turn. After WARM_UP
 * epochs, each of TIMED more gives the time to make and read its plan, and to report a batch of it.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "billhook.h"

enum {
    PIECE_SIZE = 4096,
    BATCH_SIZE = 128,
    RUN_EPOCHS = 1000000 /* so long that no policy reaches its closing, unpruned epochs */
};

typedef struct recording {
    float *losses;
    int64_t rows;
    int64_t samples;
} recording;

static _Noreturn void fail(const char *subject, const char *reason) {
    fprintf(stderr, "bench_measure: %s: %s\n", subject, reason);
    exit(EXIT_FAILURE);
}

static void check(const bh_pruner *pruner, bh_status status) {
    if (status != BH_OK)
        fail("the engine", status == BH_DONE ? "the run ended" : bh_pruner_error(pruner)->message);
}

static void *allocate(int64_t count, size_t size) {
    void *memory = calloc((size_t)count, size);
    if (!memory)
        fail("calloc", "out of memory");
    return memory;
}

static int64_t positive_number(const char *text) {
    char *end;
    const int64_t value = strtoll(text, &end, 10);
    if (*end != '\0' || value < 1 || value > BH_MAX_SAMPLES)
        fail(text, "not a positive whole number");
    return value;
}

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* From /proc, since the peak that getrusage gives starts at that of the parent process. */
static int64_t resident_bytes(const char *field) {
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        fail("/proc/self/status", strerror(errno));
    int64_t kibibytes = -1;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, field, strlen(field)) == 0)
            kibibytes = strtoll(line + strlen(field), NULL, 10);
    fclose(status);
    if (kibibytes < 0)
        fail(field, "not in /proc/self/status");
    return 1024 * kibibytes;
}

/* Read rather than mapped, so that it is all resident before memory is first measured. */
static recording load(const char *path, int64_t samples) {
    struct stat about;
    FILE *file = fopen(path, "rb");
    if (!file || fstat(fileno(file), &about) != 0)
        fail(path, strerror(errno));
    const int64_t rows = about.st_size / (int64_t)sizeof(float) / samples;
    if (rows == 0)
        fail(path, "shorter than one row");
    float *losses = allocate(rows * samples, sizeof(float));
    if (fread(losses, sizeof(float) * (size_t)samples, (size_t)rows, file) != (size_t)rows)
        fail(path, "could not be read");
    fclose(file);
    return (recording){losses, rows, samples};
}

/* Returns the seconds taken to make the next plan and read it. */
static double plan_and_read(bh_pruner *pruner, bh_plan *plan) {
    int64_t ids[PIECE_SIZE];
    float weights[PIECE_SIZE];
    const double start = seconds_now();
    check(pruner, bh_pruner_plan(pruner, plan));
    for (int64_t first = 0; first < plan->count; first += PIECE_SIZE) {
        const int64_t count = smaller(PIECE_SIZE, plan->count - first);
        check(pruner, bh_pruner_read(pruner, first, count, ids, weights));
    }
    return seconds_now() - start;
}

/* Looks up a batch's weights, records its losses, takes their weighted mean and advances. */
static void report_batch(bh_pruner *pruner, const int64_t *ids, const float *losses,
                         int64_t count) {
    float weights[BATCH_SIZE];
    bh_batch batch = BH_BATCH_INIT;
    batch.count = count;
    batch.ids = ids;
    batch.losses = losses;
    batch.dtype = BH_FLOAT32;
    batch.weights = weights;
    double mean;
    check(pruner, bh_pruner_observe(pruner, &batch, &mean));
    check(pruner, bh_pruner_advance(pruner, count));
}

/* Reports the whole plan in order, and returns the seconds that a batch took. Ids and losses are
 * made ready off the clock, as a loader and a model would have them. */
static double report_plan(bh_pruner *pruner, const bh_plan *plan, const float *row) {
    int64_t ids[PIECE_SIZE];
    float losses[PIECE_SIZE];
    double seconds = 0;
    for (int64_t first = 0; first < plan->count; first += PIECE_SIZE) {
        const int64_t count = smaller(PIECE_SIZE, plan->count - first);
        check(pruner, bh_pruner_read(pruner, first, count, ids, NULL));
        for (int64_t i = 0; i < count; i++)
            losses[i] = row[ids[i]];

        const double start = seconds_now();
        for (int64_t i = 0; i < count; i += BATCH_SIZE)
            report_batch(pruner, ids + i, losses + i, smaller(BATCH_SIZE, count - i));
        seconds += seconds_now() - start;
    }
    return seconds * BATCH_SIZE / (double)plan->count;
}

static void measure(const char *policy, const recording *data, int64_t warm_up, int64_t timed) {
    const int64_t resident_before = resident_bytes("VmRSS:");
    bh_config config = BH_CONFIG_INIT;
    config.samples = data->samples;
    config.epochs = RUN_EPOCHS;
    config.policy = policy;
    bh_pruner *pruner;
    bh_error error;
    if (bh_pruner_open(&config, &pruner, &error) != BH_OK)
        fail(policy, error.message);

    printf("{\"versions\": \"billhook %s\", \"epochs\": [", bh_version());
    for (int64_t epoch = 0; epoch < warm_up + timed; epoch++) {
        bh_plan plan = BH_PLAN_INIT;
        const double plan_seconds = plan_and_read(pruner, &plan);
        const float *row = data->losses + epoch % data->rows * data->samples;
        const double batch_seconds = report_plan(pruner, &plan, row);
        if (epoch >= warm_up)
            printf("%s{\"kept\": %" PRId64 ", \"plan_seconds\": %g, \"batch_seconds\": %g}",
                   epoch > warm_up ? ", " : "", plan.kept, plan_seconds, batch_seconds);
    }

    bh_stats stats = BH_STATS_INIT;
    check(pruner, bh_pruner_stats(pruner, &stats));
    printf("], \"counted_bytes\": %" PRId64 ", \"resident_bytes\": %" PRId64 "}\n",
           stats.peak_memory_bytes, resident_bytes("VmHWM:") - resident_before);
    bh_pruner_close(pruner);
}

int main(int argc, char **argv) {
    if (argc != 6)
        fail("usage", "bench_measure POLICY LOSSES SAMPLES WARM_UP TIMED");
    const recording data = load(argv[2], positive_number(argv[3]));
    measure(argv[1], &data, positive_number(argv[4]), positive_number(argv[5]));
    free(data.losses);
    return EXIT_SUCCESS;
}
