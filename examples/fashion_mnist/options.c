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
    "  --policy POLICY      a built-in name or the path of a .lua file (default infobatch)\n"
    "  --params JSON        its parameters, such as '{\"ratio\": 0.7}'\n"
    "  --epochs E           the length of the unpruned run (default 16)\n"
    "  --save SHARE         have the policy train on exactly this share fewer samples\n"
    "  --normalize-weights  scale each plan's weights to mean 1\n"
    "  --seed N             the first seed (default 0)\n"
    "  --seeds N            train with N seeds, and show the mean and standard deviation\n"
    "  --data DIR           the dataset's folder (default " DEFAULT_DATA ")\n"
    "  --events FILE        append the pruned runs' events there, as lines of JSON\n"
    "  --no-baseline        skip the unpruned run\n"
    "  --help               show this help\n";

enum {
    POLICY = 256,
    PARAMS,
    EPOCHS,
    SAVE,
    NORMALIZE,
    SEED,
    SEEDS,
    DATA,
    EVENTS,
    NO_BASELINE,
    HELP
};

static const struct option flags[] = {
    {"policy", required_argument, NULL, POLICY},
    {"params", required_argument, NULL, PARAMS},
    {"epochs", required_argument, NULL, EPOCHS},
    {"save", required_argument, NULL, SAVE},
    {"normalize-weights", no_argument, NULL, NORMALIZE},
    {"seed", required_argument, NULL, SEED},
    {"seeds", required_argument, NULL, SEEDS},
    {"data", required_argument, NULL, DATA},
    {"events", required_argument, NULL, EVENTS},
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
    switch (flag) {
    case POLICY:
        opts->config.policy = value;
        break;
    case PARAMS:
        opts->config.params = value;
        break;
    case EPOCHS:
        opts->config.epochs = (int64_t)whole_number("--epochs", value, 1, INT_MAX);
        break;
    case SAVE:
        opts->config.save = share("--save", value);
        break;
    case NORMALIZE:
        opts->config.normalize_weights = true;
        break;
    case SEED:
        opts->config.seed = whole_number("--seed", value, 0, UINT64_MAX);
        break;
    case SEEDS:
        opts->seeds = (int)whole_number("--seeds", value, 1, INT_MAX);
        break;
    case DATA:
        opts->data = value;
        break;
    case EVENTS:
        opts->config.event_log = value;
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
    options opts = {.config = BH_CONFIG_INIT, .seeds = 1, .data = DEFAULT_DATA, .baseline = true};
    opts.config.policy = "infobatch";
    opts.config.epochs = 16;

    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;)
        apply(&opts, flag, optarg);
    if (optind < argc) {
        fprintf(stderr, "fashion_mnist: unexpected operand '%s'\n", argv[optind]);
        wrong_usage();
    }
    return opts;
}
