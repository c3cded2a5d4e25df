#include "options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_DATA "/usr/share/datasets/fashion-mnist"

static const char help[] =
    "Usage: fashion_mnist [FLAGS]\n"
    "\n"
    "Trains a small network on Fashion-MNIST with a pruning policy and without, and compares.\n"
    "A policy's file may be edited meanwhile: the run takes it up at once.\n"
    "Under mpirun the processes share each batch, and average their gradients.\n"
    "\n"
    "  --policy POLICY      a built-in name or the path of a .lua file (default auto)\n"
    "  --params JSON        its parameters, such as '{\"ratio\": 0.7}'\n"
    "  --epochs E           the length of the unpruned run (default 16)\n"
    "  --save SHARE         have the policy train on exactly this share fewer samples\n"
    "  --normalize-weights  scale each plan's weights to mean 1\n"
    "  --score-decay A      average each score over the epochs, keeping this share of the old one\n"
    "  --batch-means        report only each batch's mean loss; use with --score-decay 0.9\n"
    "  --seed N             the first seed (default 0)\n"
    "  --seeds N            train with N seeds, and show the mean and standard deviation\n"
    "  --data DIR           the dataset's folder (default " DEFAULT_DATA ")\n"
    "  --validate N         hold out N training samples, and judge on them, not on the test set\n"
    "  --flip SHARE         give this share of the training samples a wrong label\n"
    "  --events FILE        append the pruned runs' events and accuracies there, as lines of JSON\n"
    "  --json               print a line of JSON after each run, and no table; implies the next\n"
    "  --no-baseline        skip the unpruned run\n"
    "  --help               show this help\n";

enum {
    POLICY = 256,
    PARAMS,
    EPOCHS,
    SAVE,
    NORMALIZE,
    SCORE_DECAY,
    BATCH_MEANS,
    SEED,
    SEEDS,
    DATA,
    VALIDATE,
    FLIP,
    EVENTS,
    JSON,
    NO_BASELINE,
    HELP
};

static const struct option flags[] = {
    {"policy", required_argument, NULL, POLICY},
    {"params", required_argument, NULL, PARAMS},
    {"epochs", required_argument, NULL, EPOCHS},
    {"save", required_argument, NULL, SAVE},
    {"normalize-weights", no_argument, NULL, NORMALIZE},
    {"score-decay", required_argument, NULL, SCORE_DECAY},
    {"batch-means", no_argument, NULL, BATCH_MEANS},
    {"seed", required_argument, NULL, SEED},
    {"seeds", required_argument, NULL, SEEDS},
    {"data", required_argument, NULL, DATA},
    {"validate", required_argument, NULL, VALIDATE},
    {"flip", required_argument, NULL, FLIP},
    {"events", required_argument, NULL, EVENTS},
    {"json", no_argument, NULL, JSON},
    {"no-baseline", no_argument, NULL, NO_BASELINE},
    {"help", no_argument, NULL, HELP},
    {NULL, 0, NULL, 0},
};

static _Noreturn void wrong_usage(void) {
    fputs("Try 'fashion_mnist --help'.\n", stderr);
    exit(2);
}

static uint64_t whole_number(const char *flag, const char *text, unsigned long long least,
                             unsigned long long most) {
    char *end;
    errno = 0;
    const unsigned long long value = strtoull(text, &end, 10);
    if (isdigit((unsigned char)*text) && *end == '\0' && errno == 0 && value >= least &&
        value <= most)
        return value;
    fprintf(stderr, "fashion_mnist: %s takes a whole number from %llu to %llu, not '%s'\n", flag,
            least, most, text);
    wrong_usage();
}

static double share(const char *flag, const char *text) {
    char *end;
    const double value = strtod(text, &end);
    if (end != text && *end == '\0' && value >= 0 && value < 1)
        return value;
    fprintf(stderr, "fashion_mnist: %s takes a number from 0 to below 1, not '%s'\n", flag, text);
    wrong_usage();
}

static void apply(options *opts, int flag, const char *value) {
    bh_config *config = &opts->training.config;
    switch (flag) {
    case POLICY:
        config->policy = value;
        break;
    case PARAMS:
        config->params = value;
        break;
    case EPOCHS:
        config->epochs = (int64_t)whole_number("--epochs", value, 1, INT_MAX);
        break;
    case SAVE:
        config->save = share("--save", value);
        break;
    case NORMALIZE:
        config->normalize_weights = true;
        break;
    case SCORE_DECAY:
        config->score_decay = share("--score-decay", value);
        break;
    case BATCH_MEANS:
        opts->training.batch_means = true;
        break;
    case SEED:
        config->seed = whole_number("--seed", value, 0, UINT64_MAX);
        break;
    case SEEDS:
        opts->seeds = (int)whole_number("--seeds", value, 1, INT_MAX);
        break;
    case DATA:
        opts->task.folder = value;
        break;
    case VALIDATE:
        opts->task.validate = (int64_t)whole_number("--validate", value, 1, INT_MAX);
        break;
    case FLIP:
        opts->task.flip = share("--flip", value);
        break;
    case EVENTS:
        config->event_log = value;
        break;
    case JSON:
        opts->json = true;
        opts->baseline = false;
        break;
    case NO_BASELINE:
        opts->baseline = false;
        break;
    case HELP:
        exit(fputs(help, stdout) == EOF ? EXIT_FAILURE : EXIT_SUCCESS);
    default: /* getopt_long has said what is wrong */
        wrong_usage();
    }
}

options options_parse(int argc, char **argv) {
    options opts = {.task.folder = DEFAULT_DATA, .seeds = 1, .baseline = true};
    opts.training.config = BH_CONFIG_INIT;
    opts.training.config.policy = "auto";
    opts.training.config.epochs = 16;

    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;)
        apply(&opts, flag, optarg);
    if (optind < argc) {
        fprintf(stderr, "fashion_mnist: unexpected operand '%s'\n", argv[optind]);
        wrong_usage();
    }
    return opts;
}
