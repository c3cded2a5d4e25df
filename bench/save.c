/* Times a checkpoint beside a plain write and fsync of the same bytes, and prints JSON.
 *
 *     bench_save SAMPLES FOLDER
 *
 * The run is infobatch's, halfway through its third epoch. The two ways take turns. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/random.h"
#include "billhook.h"

enum {
    PIECE_SIZE = 4096,
    REPEATS = 7
};

static void require(bool condition, const char *reason) {
    if (condition)
        return;
    fprintf(stderr, "bench_save: %s\n", reason ? reason : strerror(errno));
    exit(EXIT_FAILURE);
}

static void check(const bh_pruner *pruner, bh_status status) {
    require(status == BH_OK, bh_pruner_error(pruner)->message);
}

static void train(bh_pruner *pruner, double share) {
    bh_plan plan = BH_PLAN_INIT;
    check(pruner, bh_pruner_plan(pruner, &plan));
    int64_t ids[PIECE_SIZE];
    float losses[PIECE_SIZE];
    bh_batch batch = {.size = sizeof batch, .ids = ids, .losses = losses};
    const int64_t end = (int64_t)(share * (double)plan.count);
    for (int64_t first = 0; first < end; first += batch.count) {
        batch.count = end - first < PIECE_SIZE ? end - first : PIECE_SIZE;
        check(pruner, bh_pruner_read(pruner, first, batch.count, ids, NULL));
        for (int64_t i = 0; i < batch.count; i++)
            losses[i] = (float)bh_random_unit((bh_key)plan.epoch, (uint64_t)ids[i]);
        check(pruner, bh_pruner_observe(pruner, &batch, NULL));
        check(pruner, bh_pruner_advance(pruner, batch.count));
    }
}

/* Into a new file. The save has the harder job: it also replaces the previous checkpoint. */
static double time_plain_write(const char *path, const void *bytes, size_t size) {
    const double start = bh_clock();
    const int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    require(file >= 0 && bh_file_write(file, bytes, size) && fsync(file) == 0 && close(file) == 0,
            NULL);
    const double seconds = bh_clock() - start;
    require(unlink(path) == 0, NULL);
    return seconds;
}

static double time_save(bh_pruner *pruner, const char *path) {
    const double start = bh_clock();
    check(pruner, bh_pruner_save(pruner, path));
    return bh_clock() - start;
}

int main(int argc, char **argv) {
    require(argc == 3, "usage: bench_save SAMPLES FOLDER");
    require(chdir(argv[2]) == 0, NULL);
    bh_config config = BH_CONFIG_INIT;
    config.samples = strtoll(argv[1], NULL, 10);
    config.epochs = 100;
    config.policy = "infobatch";
    bh_pruner *pruner;
    bh_error error;
    require(bh_pruner_open(&config, &pruner, &error) == BH_OK, error.message);
    train(pruner, 1);
    train(pruner, 1);
    train(pruner, 0.5);

    size_t size = 0;
    check(pruner, bh_pruner_save_buffer(pruner, NULL, 0, &size));
    void *bytes = malloc(size);
    require(bytes, NULL);
    check(pruner, bh_pruner_save_buffer(pruner, bytes, size, &size));
    printf("{\"bytes\": %zu, \"seconds\": [", size);
    for (int i = 0; i < REPEATS; i++) {
        printf("%s[%g", i ? ", " : "", time_save(pruner, "run.ckpt"));
        printf(", %g]", time_plain_write("plain", bytes, size));
    }
    puts("]}");
    free(bytes);
    bh_pruner_close(pruner);
    return EXIT_SUCCESS;
}
