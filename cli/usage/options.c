#include "usage/options.h"

#include <stdlib.h>
#include <string.h>

#include "message.h"
#include "usage/nearest.h"
#include "usage/number.h"

typedef enum value_kind {
    SWITCH,
    PATH,
    SETTING,
    REAL,
    INT32,
    INT64,
    ORDINAL,
    UINT64,
    BYTES,
    ON_ERROR
} value_kind;

static const char *const expected[] = {
    [PATH] = "a path",
    [SETTING] = "NAME=VALUE",
    [REAL] = "a number",
    [INT32] = "a whole number that fits 32 bits",
    [INT64] = "a whole number",
    [ORDINAL] = "a whole number from 1",
    [UINT64] = "a whole number from 0 to 2^64 - 1",
    [BYTES] = "a number of bytes, such as 65536, 512M or 2G",
    [ON_ERROR] = "stop or train-all",
};

typedef struct flag_spec {
    const char *name;
    const char *placeholder;
    value_kind kind;
    size_t field;
    const char *help;
    const char *alias;
} flag_spec;

#define FIELD(member) .field = offsetof(options, member)

static const flag_spec flags[FLAG_COUNT] = {
    [FLAG_LOSSES] = {"--losses", "FILE", PATH, FIELD(losses),
                     "a .npy file: a loss per sample, or a row of them per epoch"},
    [FLAG_ROW] = {"--row", "K", ORDINAL, FIELD(row), "the row of the file to use, from 1"},
    [FLAG_EPOCH] = {"--epoch", "K", ORDINAL, FIELD(epoch), "the epoch to print (default 2)"},
    [FLAG_EPOCHS] = {"--epochs", "E", INT64, FIELD(config.epochs),
                     "the length of the unpruned run"},
    [FLAG_DUMP] = {"--dump", "DIR", PATH, FIELD(dump), "write each plan as DIR/epoch-K.csv"},
    [FLAG_CHECKPOINT] = {"--checkpoint", "FILE", PATH, FIELD(checkpoint),
                         "save the run there after every epoch, and at its end"},
    [FLAG_STOP_AFTER] = {"--stop-after", "K", ORDINAL, FIELD(stop_after), "stop after epoch K"},
    [FLAG_RESUME] = {"--resume", "FILE", PATH, FIELD(resume),
                     "go on from a checkpoint, which runs the script in it"},
    [FLAG_NEW_SCHEDULE] = {"--new-schedule", "", SWITCH, FIELD(new_schedule),
                           "resume with another --epochs, --save or --step-size"},
    [FLAG_EVENTS] = {"--events", "FILE", PATH, FIELD(config.event_log),
                     "append the run's events there, as lines of JSON"},
    [FLAG_SYNC_TIMEOUT] = {"--sync-timeout", "SECONDS", REAL, FIELD(config.sync_timeout),
                           "under mpirun, the wait for other ranks (default 600)"},
    [FLAG_NO_MPI] = {"--no-mpi", "", SWITCH, FIELD(no_mpi), "under mpirun, run alone all the same"},
    [FLAG_SET] = {"--set", "NAME=VALUE", SETTING, FIELD(settings),
                  "set a parameter of the policy; may be repeated"},
    [FLAG_SEED] = {"--seed", "N", UINT64, FIELD(config.seed), "the run's seed (default 0)"},
    [FLAG_SAVE] = {"--save", "SHARE", REAL, FIELD(config.save),
                   "train on exactly this share fewer samples, such as 0.4"},
    [FLAG_STEP_SIZE] = {"--step-size", "N", INT64, FIELD(config.step_size),
                        "cut plans down to whole steps of N samples"},
    [FLAG_SHARD] = {"--shard", "S", INT32, FIELD(config.shard), "the shard to read, from 0"},
    [FLAG_SHARDS] = {"--shards", "N", INT32, FIELD(config.shards),
                     "the number of shards (default 1)"},
    [FLAG_SCORE_DECAY] = {"--score-decay", "A", REAL, FIELD(config.score_decay),
                          "a score becomes A x score + (1 - A) x loss (default 0)"},
    [FLAG_DECAY_FROM_ZERO] = {"--decay-from-zero", "", SWITCH, FIELD(config.decay_from_zero),
                              "start decaying scores from 0, not from the first loss"},
    [FLAG_NORMALIZE_WEIGHTS] = {"--normalize-weights", "", SWITCH, FIELD(config.normalize_weights),
                                "scale each plan's weights to mean 1"},
    [FLAG_THREADS] = {"--threads", "N", INT32, FIELD(config.threads),
                      "threads to plan with (default 1)"},
    [FLAG_SCALAR] = {"--scalar", "", SWITCH, FIELD(config.scalar_only),
                     "leave the vector code unused; the plans are the same"},
    [FLAG_TIME_LIMIT] = {"--time-limit", "SECONDS", REAL, FIELD(config.time_limit),
                         "for each run of the script (default 10 + 2 us a sample)"},
    [FLAG_MEMORY_LIMIT] = {"--memory-limit", "SIZE", BYTES, FIELD(config.memory_limit),
                           "for the script (default 256M + 256 bytes a sample)"},
    [FLAG_ON_ERROR] = {"--on-error", "ACTION", ON_ERROR, FIELD(config.on_error),
                       "if the policy fails: stop (default), or train-all that epoch"},
    [FLAG_NO_WATCH] = {"--no-watch", "", SWITCH, FIELD(no_watch),
                       "ignore edits of the policy's file"},
    [FLAG_JSON] = {"--json", "", SWITCH, FIELD(json), "print one JSON object, with the script"},
    [FLAG_SOURCE] = {"--source", "", SWITCH, FIELD(source), "print the saved script alone"},
    [FLAG_OUTPUT] = {"--output", "FILE", PATH, FIELD(output),
                     "write the results to FILE, not to standard output", "-o"},
    [FLAG_HELP] = {"--help", "", SWITCH, FIELD(help), "show this help", "-h"},
    [FLAG_VERSION] = {"--version", "", SWITCH, FIELD(version), "show the version"},
};

static flag_set only(const flag_spec *spec) {
    return (flag_set)1 << (spec - flags);
}

bool options_init(options *opts, int argc) {
    *opts = (options){.config = BH_CONFIG_INIT, .epoch = 2};
    opts->config.epochs = 100;
    opts->config.sync_timeout = 600;
    opts->operands.items = (const char **)calloc((size_t)argc + 1, sizeof(char *));
    opts->settings.items = (const char **)calloc((size_t)argc + 1, sizeof(char *));
    return (opts->operands.items && opts->settings.items) || FAIL("out of memory");
}

void options_free(options *opts) {
    free((void *)opts->operands.items);
    free((void *)opts->settings.items);
}

static void append(word_list *list, const char *word) {
    list->items[list->count++] = word;
}

static bool store(options *opts, const flag_spec *spec, const char *text) {
    void *field = (char *)opts + spec->field;
    int64_t wide;
    switch (spec->kind) {
    case SWITCH:
        *(bool *)field = true;
        return true;
    case PATH:
        *(const char **)field = text;
        return *text != '\0';
    case SETTING:
        append(field, text);
        return *text != '=' && strchr(text, '=');
    case REAL:
        return parse_real(text, field);
    case INT32:
        if (!parse_integer(text, &wide) || wide < INT32_MIN || wide > INT32_MAX)
            return false;
        *(int32_t *)field = (int32_t)wide;
        return true;
    case INT64:
        return parse_integer(text, field);
    case ORDINAL:
        return parse_integer(text, field) && *(int64_t *)field >= 1;
    case UINT64:
        return parse_unsigned(text, field);
    case BYTES:
        return parse_bytes(text, field);
    case ON_ERROR:
        *(bh_on_error *)field =
            strcmp(text, "stop") == 0 ? BH_ON_ERROR_RETURN : BH_ON_ERROR_TRAIN_ALL;
        return strcmp(text, "stop") == 0 || strcmp(text, "train-all") == 0;
    }
    return false;
}

/* The flag that `word` names before any '='. If there is none, says so and returns NULL. */
static const flag_spec *find_flag(const char *word) {
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    nearest search = {.word = name};
    for (const flag_spec *spec = flags; spec < flags + FLAG_COUNT; spec++) {
        if (strcmp(name, spec->name) == 0 || (spec->alias && strcmp(name, spec->alias) == 0))
            return spec;
        nearest_offer(&search, spec->name);
    }
    if (search.name)
        say("unknown flag '%s'; did you mean '%s'?", name, search.name);
    else
        say("unknown flag '%s'", name);
    return NULL;
}

/* Takes the flag at argv[*at], and moves *at on to its value if that is the next word. */
static bool parse_flag(options *opts, char *const *argv, int *at) {
    const flag_spec *spec = find_flag(argv[*at]);
    if (!spec)
        return false;

    const char *equals = strchr(argv[*at], '=');
    const char *next = argv[*at + 1];
    const char *value = equals ? equals + 1 : "";
    if (spec->kind == SWITCH && equals)
        return FAIL("%s takes no value", spec->name);
    if (spec->kind != SWITCH && !equals) {
        if (!next || strncmp(next, "--", 2) == 0)
            return FAIL("%s needs a value: %s", spec->name, expected[spec->kind]);
        value = next;
        ++*at;
    }
    opts->given |= only(spec);
    return store(opts, spec, value) ||
           FAIL("%s takes %s, not '%s'", spec->name, expected[spec->kind], value);
}

bool options_parse(options *opts, int argc, char *const *argv) {
    bool flags_ended = false;
    for (int at = 1; at < argc; at++) {
        const char *word = argv[at];
        if (flags_ended || word[0] != '-' || word[1] == '\0') {
            if (opts->command)
                append(&opts->operands, word);
            else
                opts->command = word;
        } else if (strcmp(word, "--") == 0) {
            flags_ended = true;
        } else if (!parse_flag(opts, argv, &at)) {
            return false;
        }
    }
    return true;
}

bool options_check(const options *opts, flag_set accepted, flag_set required) {
    for (const flag_spec *spec = flags; spec < flags + FLAG_COUNT; spec++)
        if (opts->given & ~accepted & only(spec))
            return FAIL("'%s' does not take %s", opts->command, spec->name);
    for (const flag_spec *spec = flags; spec < flags + FLAG_COUNT; spec++)
        if (required & ~opts->given & only(spec))
            return FAIL("'%s' needs %s %s", opts->command, spec->name, spec->placeholder);
    if (opts->new_schedule && !opts->resume)
        return FAIL("--new-schedule needs --resume FILE");
    if (opts->json && opts->source)
        return FAIL("give --json or --source, not both");
    return true;
}

void options_describe(FILE *stream, flag_set described) {
    for (const flag_spec *spec = flags; spec < flags + FLAG_COUNT; spec++) {
        if (!(described & only(spec)))
            continue;
        char form[64];
        snprintf(form, sizeof form, "%s%s%s %s", spec->alias ? spec->alias : "",
                 spec->alias ? ", " : "", spec->name, spec->placeholder);
        fprintf(stream, "  %-22s  %s\n", form, spec->help);
    }
}
