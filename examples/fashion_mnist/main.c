/* Trains on Fashion-MNIST with a pruning policy and without, and compares the two.
 * To see how a host uses billhook, read train.c. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "options.h"
#include "peers.h"
#include "progress.h"
#include "table.h"
#include "train.h"

static bool flushed(void) {
    if (fflush(stdout) == 0)
        return true;
    perror("fashion_mnist: cannot write the results");
    return false;
}

static bool print_json(uint64_t seed, const training_result *run) {
    if (peers_rank() == 0)
        printf("{\"seed\": %" PRIu64 ", \"accuracy\": %.9g, \"samples\": %" PRId64
               ", \"weighted\": %s}\n",
               seed, run->accuracy, run->samples, run->weighted ? "true" : "false");
    return flushed();
}

static bool run_once(const task *data, const training_recipe *recipe, training_result *result) {
    progress_begin(recipe->config.policy, recipe->config.seed);
    mlp *model = mlp_new(recipe->config.seed);
    bh_error error = {BH_ERROR_MEMORY, "out of memory for the model"};
    const bool trained = model && train(model, data, recipe, result, &error);
    if (trained) {
        progress_end(result->accuracy, data->measure);
    } else {
        progress_clear();
        fprintf(stderr, "fashion_mnist: %s\n", error.message);
    }
    mlp_free(model);
    return trained;
}

static bool run_seeds(const task *data, training_recipe recipe, const options *opts,
                      table_row *row) {
    for (int i = 0; i < opts->seeds; i++, recipe.config.seed++) {
        training_result result;
        if (!run_once(data, &recipe, &result) ||
            (opts->json && !print_json(recipe.config.seed, &result)))
            return false;
        table_add_run(row, &result);
    }
    return true;
}

static bool compare(const task *data, const options *opts) {
    training_recipe pruned = opts->training;
    pruned.config.on_warning = progress_warn;

    training_recipe full = {.config = BH_CONFIG_INIT};
    full.config.policy = "full";
    full.config.epochs = pruned.config.epochs;
    full.config.seed = pruned.config.seed;

    /* The policy goes first, so that a mistake in it shows before any wait for the baseline. */
    table_row rows[] = {{.policy = full.config.policy}, {.policy = pruned.config.policy}};
    if (!run_seeds(data, pruned, opts, &rows[1]) ||
        (opts->baseline && !run_seeds(data, full, opts, &rows[0])))
        return false;

    if (peers_rank() == 0 && !opts->json)
        table_print(rows, 2, data->measure);
    return flushed();
}

int main(int argc, char **argv) {
    const options opts = options_parse(argc, argv);
    task data = {0};
    const bool compared = peers_join() && task_load(&data, &opts.task) && compare(&data, &opts);
    task_free(&data);
    peers_leave(compared);
    return compared ? EXIT_SUCCESS : EXIT_FAILURE;
}
