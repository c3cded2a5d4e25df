/* The commands. A new one is a file in this folder, a line here and one in main.c's table. */
#ifndef CLI_COMMANDS_COMMANDS_H
#define CLI_COMMANDS_COMMANDS_H

#include "io/output.h"
#include "usage/options.h"

typedef struct command {
    const char *name;
    const char *synopsis; /* what follows the name */
    const char *summary;
    const char *details;

    const char *operand; /* what the operands are, for messages */
    size_t min_operands;
    size_t max_operands;
    flag_set flags; /* besides --output, --help and --version */
    flag_set required;

    /* Writes its results to `out`. On failure it has said why. */
    bool (*run)(const options *opts, output *out);
} command;

extern const command policies_command;
extern const command plan_command;
extern const command replay_command;
extern const command inspect_command;

#endif
