#include <inttypes.h>
#include <math.h>

#include "commands/commands.h"
#include "io/csv_output.h"
#include "io/losses.h"
#include "message.h"
#include "run.h"

typedef struct plan_options {
    int64_t row; /* 0 for none */
    int64_t epoch;
} plan_options;

static const plan_options defaults = {.epoch = 2};

static const flag flags[] = {
    {.table = losses_flags},
    {"--row", "K", &ordinal_type, "the row, or epoch, of the file to use, from 1",
     OWN(plan_options, row)},
    {"--epoch", "K", &ordinal_type, "the epoch to print (default 2)", OWN(plan_options, epoch)},
    {.table = epochs_flags},
    {.table = pruner_flags},
    {.table = loss_table_flags},
    {0},
};

/* Sets *row, which counts from 0 where --row counts from 1. */
static bool choose_row(const options *opts, const losses *input, int64_t *row) {
    const int64_t chosen = ((const plan_options *)opts->own)->row;
    *row = chosen ? chosen - 1 : 0;
    if (!chosen && input->rows > 1)
        return FAIL("%s has %" PRId64 " rows of length %" PRId64 "; pick one with --row, from 1",
                    input->source.name, input->rows, input->samples);
    return *row < input->rows || FAIL("there is no row %" PRId64 ": %s has only %" PRId64, chosen,
                                      input->source.name, input->rows);
}

/* The batch of the ids from `first` on. */
static bh_batch batch_from(losses *input, int64_t row, int64_t first, int64_t ids[PIECE_SIZE]) {
    int64_t count = 0;
    for (; count < PIECE_SIZE && first + count < input->samples; count++)
        ids[count] = first + count;
    return losses_batch(input, row, ids, count);
}

static bool score_all(const run *self, losses *input, int64_t row) {
    int64_t ids[PIECE_SIZE];
    for (int64_t first = 0; first < input->samples; first += PIECE_SIZE) {
        const bh_batch batch = batch_from(input, row, first, ids);
        if (!run_check(self, bh_pruner_score(self->pruner, &batch)))
            return false;
    }
    return true;
}

/* As in a real run, the first plan is made without scores, unless it is the one to print. */
static bool plan_epoch(run *self, int64_t wanted, losses *input, int64_t row) {
    if (wanted == 1 && !score_all(self, input, row))
        return false;
    for (int64_t epoch = 1;; epoch++) {
        if (!run_plan(self))
            return false;
        if (self->done)
            return FAIL("there is no epoch %" PRId64 ": the run ends after epoch %" PRId64
                        "; see --epoch and --epochs",
                        wanted, epoch - 1);
        if (epoch == wanted)
            return true;
        if (!score_all(self, input, row) || !run_finish_epoch(self))
            return false;
    }
}

static void warn_of_missing(losses *input, int64_t row) {
    int64_t missing = 0;
    int64_t ids[PIECE_SIZE];
    for (int64_t first = 0; first < input->samples; first += PIECE_SIZE) {
        const bh_batch batch = batch_from(input, row, first, ids);
        for (int64_t i = 0; i < batch.count; i++)
            missing += !isfinite((float)((const double *)batch.losses)[i]);
    }
    if (missing > 0)
        say("warning: losses that are not finite count as missing, and there are %" PRId64,
            missing);
}

static bool print_plan(const options *opts, output *out) {
    const plan_options *own = opts->own;
    losses input;
    run self = {0};
    int64_t row;
    const bool printed = losses_open(&input, opts->losses, &opts->text, &opts->loss_table, 1) &&
                         choose_row(opts, &input, &row) && run_open(&self, opts, &input) &&
                         plan_epoch(&self, own->epoch, &input, row) &&
                         losses_are_unchanged(&input) &&
                         plan_csv_write(&self, &input.table.ids, out);
    if (printed)
        warn_of_missing(&input, row);
    run_close(&self);
    losses_close(&input);
    return printed;
}

const command plan_command = {
    .name = "plan",
    .synopsis = "[POLICY] --losses FILE",
    .summary = "print the plan that a policy makes from given scores",
    .details = "Takes FILE as every sample's score, in id order, and prints the plan of epoch 2\n"
               "of 100 as CSV, id,weight, in training order. POLICY is a built-in name or the\n"
               "path of a .lua file (default auto).",
    .operand_use = PATH_SCRIPT,
    .max_operands = 1,
    .flags = flags,
    .required = {"--losses"},
    .own_size = sizeof defaults,
    .own_defaults = &defaults,
    .run = print_plan,
};
