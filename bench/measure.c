/* billhook's side of the planning benchmark. baseline.py does the same job and prints the same
 * JSON.
 *
 *     bench_measure POLICY LOSSES ROW_LENGTH SAMPLES THREADS SHARDS LONGEST_READ
 *
 * LOSSES holds rows of raw float32 values, which the epochs report in turn. For each line of input,
 * it reports the last plan, makes and reads the next, and prints a line with the times. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

#include "billhook.h"

enum {
    PIECE_SIZE = 4096,
    BATCH_SIZE = 128,
    RUN_EPOCHS = 1000000 /* so long that no policy reaches its closing, unpruned epochs */
};

/* The run's first batch has the loss of an untrained classifier, which `auto` looks for. */
#define UNTRAINED_LOSS 2.3F

typedef struct recording {
    float *losses;
    int64_t rows;
    int64_t length; /* of a row, which starts over for higher ids */
} recording;

/* Where a host has its plans read to. */
typedef struct buffers {
    int64_t *ids;
    float *weights;
    int64_t length;
} buffers;

static _Noreturn void fail(const char *subject, const char *reason) {
    fprintf(stderr, "bench_measure: %s: %s\n", subject, reason);
    exit(EXIT_FAILURE);
}

static void check(const bh_pruner *pruner, bh_status status) {
    if (status != BH_OK)
        fail("the engine", status == BH_DONE ? "the run ended" : bh_pruner_error(pruner)->message);
}

/* Resident at once, and so before memory is first measured; in huge pages, as NumPy's arrays are.
 */
static void *allocate(int64_t count, size_t size) {
    const size_t bytes = (size_t)count * size;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        fail("mmap", strerror(errno));
    (void)madvise(memory, bytes, MADV_HUGEPAGE);
    return memset(memory, 0, bytes);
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

static double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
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

static recording load(const char *path, int64_t length) {
    struct stat about;
    FILE *file = fopen(path, "rb");
    if (!file || fstat(fileno(file), &about) != 0)
        fail(path, strerror(errno));
    const int64_t rows = about.st_size / (int64_t)sizeof(float) / length;
    if (rows == 0)
        fail(path, "shorter than one row");
    float *losses = allocate(rows * length, sizeof(float));
    if (fread(losses, sizeof(float) * (size_t)length, (size_t)rows, file) != (size_t)rows)
        fail(path, "could not be read");
    fclose(file);
    return (recording){losses, rows, length};
}

/* Returns the seconds taken to make the next plan and read it. */
static double plan_and_read(bh_pruner *pruner, bh_plan *plan, buffers into, clockid_t clock) {
    const double start = seconds_on(clock);
    check(pruner, bh_pruner_plan(pruner, plan));
    for (int64_t first = 0; first < plan->count; first += into.length) {
        const int64_t count = smaller(into.length, plan->count - first);
        check(pruner, bh_pruner_read(pruner, first, count, into.ids, into.weights));
    }
    return seconds_on(clock) - start;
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
static double report_plan(bh_pruner *pruner, const bh_plan *plan, recording row, buffers into) {
    float losses[PIECE_SIZE];
    double seconds = 0;
    for (int64_t first = 0; first < plan->count; first += into.length) {
        const int64_t read = smaller(into.length, plan->count - first);
        check(pruner, bh_pruner_read(pruner, first, read, into.ids, NULL));
        for (const int64_t *ids = into.ids; ids < into.ids + read; ids += PIECE_SIZE) {
            const int64_t count = smaller(PIECE_SIZE, into.ids + read - ids);
            for (int64_t i = 0; i < count; i++)
                losses[i] = row.losses[(uint32_t)ids[i] % (uint32_t)row.length];
            for (int i = 0; plan->epoch == 1 && first == 0 && ids == into.ids && i < BATCH_SIZE;
                 i++)
                losses[i] = UNTRAINED_LOSS;

            const double start = seconds_on(CLOCK_MONOTONIC);
            for (int64_t i = 0; i < count; i += BATCH_SIZE)
                report_batch(pruner, ids + i, losses + i, smaller(BATCH_SIZE, count - i));
            seconds += seconds_on(CLOCK_MONOTONIC) - start;
        }
    }
    return seconds * BATCH_SIZE / (double)plan->count;
}

/* Stands in for the other shards, whose losses an exchange would bring. */
static void score_all(bh_pruner *pruner, int64_t samples, recording row) {
    int64_t ids[PIECE_SIZE];
    bh_batch batch = BH_BATCH_INIT;
    batch.ids = ids;
    for (int64_t first = 0; first < samples; first += batch.count) {
        const int64_t offset = first % row.length;
        batch.count = smaller(PIECE_SIZE, smaller(samples - first, row.length - offset));
        batch.losses = row.losses + offset;
        for (int64_t i = 0; i < batch.count; i++)
            ids[i] = first + i;
        check(pruner, bh_pruner_score(pruner, &batch));
    }
}

static void measure(const bh_config *config, recording data, buffers into) {
    const int64_t resident_before = resident_bytes("VmRSS:");
    bh_pruner *pruner;
    bh_error error;
    if (bh_pruner_open(config, &pruner, &error) != BH_OK)
        fail(config->policy, error.message);

    /* One thread's plans are timed in processor time, which other programs disturb less. */
    const clockid_t clock = config->threads == 1 ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC;
    bh_plan plan = BH_PLAN_INIT;
    for (char line[16]; fgets(line, sizeof line, stdin);) {
        double batch_seconds = 0;
        if (plan.epoch > 0) {
            const recording row = {data.losses + (plan.epoch - 1) % data.rows * data.length, 1,
                                   data.length};
            if (config->shards > 1) {
                score_all(pruner, config->samples, row);
                check(pruner, bh_pruner_advance(pruner, plan.kept));
            } else {
                batch_seconds = report_plan(pruner, &plan, row, into);
            }
        }
        const double plan_seconds = plan_and_read(pruner, &plan, into, clock);

        bh_stats stats = BH_STATS_INIT;
        check(pruner, bh_pruner_stats(pruner, &stats));
        const int64_t resident = resident_bytes("VmHWM:") - resident_before;
        printf("{\"versions\": \"billhook %s\", \"kept\": %" PRId64 ", \"plan_seconds\": %g, "
               "\"batch_seconds\": %g, \"peak_bytes\": %" PRId64 "}\n",
               bh_version(), plan.kept, plan_seconds, batch_seconds,
               resident > stats.peak_memory_bytes ? resident : stats.peak_memory_bytes);
        fflush(stdout);
    }
    bh_pruner_close(pruner);
}

int main(int argc, char **argv) {
    if (argc != 8)
        fail("usage", "bench_measure POLICY LOSSES ROW_LENGTH SAMPLES THREADS SHARDS LONGEST_READ");
    bh_config config = BH_CONFIG_INIT;
    config.policy = argv[1];
    config.samples = positive_number(argv[4]);
    config.epochs = RUN_EPOCHS;
    config.threads = (int32_t)positive_number(argv[5]);
    config.shards = (int32_t)positive_number(argv[6]);
    const int64_t length = smaller(positive_number(argv[7]), config.samples);
    const buffers into = {allocate(length, sizeof(int64_t)), allocate(length, sizeof(float)),
                          length};
    measure(&config, load(argv[2], positive_number(argv[3])), into);
    return EXIT_SUCCESS;
}
