/* Trains on Fashion-MNIST with a pruning policy and without, and compares the two.
 * To see how a host uses billhook, read train.c. */
#include <stdio.h>
#include <stdlib.h>

#include "options.h"
#include "peers.h"
#include "progress.h"
#include "table.h"
#include "train.h"

typedef struct splits {
    dataset train;
    dataset test;
} splits;

static bool run_once(const splits *data, bh_config config, table_row *row) {
    progress_begin(config.policy, config.seed);
    mlp *model = mlp_new(config.seed);
    training_cost cost;
    bh_error error = {BH_ERROR_MEMORY, "out of memory for the model"};
    const bool trained = model && train(model, &data->train, config, &cost, &error);
    if (trained) {
        const double accuracy = mlp_accuracy(model, &data->test);
        progress_end(accuracy);
        table_add_run(row, accuracy, cost);
    } else {
        progress_clear();
        fprintf(stderr, "fashion_mnist: %s\n", error.message);
    }
    mlp_free(model);
    return trained;
}

static bool run_seeds(const splits *data, bh_config config, int seeds, table_row *row) {
    for (int i = 0; i < seeds; i++, config.seed++)
        if (!run_once(data, config, row))
            return false;
    return true;
}

static bool compare(const splits *data, const options *opts) {
    bh_config pruned = opts->config;
    pruned.on_warning = progress_warn;

    /* No warnings here: that this run prunes nothing is its purpose. */
    bh_config full = BH_CONFIG_INIT;
    full.policy = "full";
    full.epochs = pruned.epochs;
    full.seed = pruned.seed;

    /* The policy goes first, so that a mistake in it shows before any wait for the baseline. */
    table_row rows[] = {{.policy = full.policy}, {.policy = pruned.policy}};
    if (!run_seeds(data, pruned, opts->seeds, &rows[1]) ||
        (opts->baseline && !run_seeds(data, full, opts->seeds, &rows[0])))
        return false;

    if (peers_rank() == 0)
        table_print(rows, 2);
    if (fflush(stdout) == 0)
        return true;
    perror("fashion_mnist: cannot write the table");
    return false;
}

int main(int argc, char **argv) {
    const options opts = options_parse(argc, argv);
    splits data = {0};
    const bool compared = peers_join() && dataset_load(&data.train, opts.data, "train") &&
                          dataset_load(&data.test, opts.data, "t10k") && compare(&data, &opts);
    dataset_free(&data.train);
    dataset_free(&data.test);
    peers_leave(compared);
    return compared ? EXIT_SUCCESS : EXIT_FAILURE;
}
