/* The one parser of the command line. A new flag is a name here, a field, and a row of the table in
 * options.c; a command then lists the flags that it takes. */
#ifndef CLI_USAGE_OPTIONS_H
#define CLI_USAGE_OPTIONS_H

#include <stdio.h>

#include "billhook.h"

/* In the order of the help. */
typedef enum flag {
    FLAG_LOSSES,
    FLAG_ROW,
    FLAG_EPOCH,
    FLAG_EPOCHS,
    FLAG_DUMP,
    FLAG_CHECKPOINT,
    FLAG_STOP_AFTER,
    FLAG_RESUME,
    FLAG_NEW_SCHEDULE,
    FLAG_EVENTS,
    FLAG_SYNC_TIMEOUT,
    FLAG_NO_MPI,
    FLAG_SET,
    FLAG_SEED,
    FLAG_SAVE,
    FLAG_STEP_SIZE,
    FLAG_SHARD,
    FLAG_SHARDS,
    FLAG_SCORE_DECAY,
    FLAG_DECAY_FROM_ZERO,
    FLAG_NORMALIZE_WEIGHTS,
    FLAG_THREADS,
    FLAG_SCALAR,
    FLAG_TIME_LIMIT,
    FLAG_MEMORY_LIMIT,
    FLAG_ON_ERROR,
    FLAG_NO_WATCH,
    FLAG_JSON,
    FLAG_SOURCE,
    FLAG_OUTPUT,
    FLAG_HELP,
    FLAG_VERSION,
    FLAG_COUNT
} flag;

typedef uint64_t flag_set;
#define FLAG(name) ((flag_set)1 << FLAG_##name)

/* What every command that opens a pruner takes. */
#define PRUNER_FLAGS                                                                       \
    (FLAG(SET) | FLAG(SEED) | FLAG(SAVE) | FLAG(STEP_SIZE) | FLAG(SHARD) | FLAG(SHARDS) |  \
     FLAG(SCORE_DECAY) | FLAG(DECAY_FROM_ZERO) | FLAG(NORMALIZE_WEIGHTS) | FLAG(THREADS) | \
     FLAG(SCALAR) | FLAG(TIME_LIMIT) | FLAG(MEMORY_LIMIT))

typedef struct word_list {
    const char **items;
    size_t count;
} word_list;

/* Its texts point into argv. */
typedef struct options {
    const char *command; /* the first word that is no flag, or NULL */
    word_list operands;  /* the others */
    flag_set given;

    bh_config config; /* as far as flags fill it in; the engine checks the ranges */
    word_list settings;
    const char *losses;
    const char *dump;
    const char *checkpoint;
    const char *resume;
    const char *output;
    int64_t row;
    int64_t epoch;
    int64_t stop_after; /* 0 for never */
    bool new_schedule;
    bool no_watch;
    bool no_mpi;
    bool json;
    bool source;
    bool help;
    bool version;
} options;

/* Sets the defaults, and makes room for a command line of `argc` words. */
bool options_init(options *opts, int argc);
void options_free(options *opts);

/* Both say what is wrong, and return false, if the command line is malformed. */
bool options_parse(options *opts, int argc, char *const *argv);
bool options_check(const options *opts, flag_set accepted, flag_set required);

/* A line of help for each of the flags. */
void options_describe(FILE *stream, flag_set described);

#endif
