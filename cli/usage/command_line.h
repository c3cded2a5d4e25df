/* The one parser of the command line. A function that returns false has said what is wrong. */
#ifndef CLI_USAGE_COMMAND_LINE_H
#define CLI_USAGE_COMMAND_LINE_H

#include "commands/commands.h"

typedef struct command_line {
    const command *chosen; /* NULL if it names none */
    const char **values;   /* of the flags in opts.given */
    options opts;
} command_line;

/* Free it afterwards, even on failure. */
bool command_line_parse(command_line *line, int argc, char *const *argv);
void command_line_free(command_line *line);

/* Whether the chosen command can run with these operands and flags. */
bool command_line_check(const command_line *line);

/* Whether no output is also an input or another output. */
bool command_line_reserve_paths(command_line *line);

/* A line of help for each flag of a command, or for the common ones if it is NULL. */
void command_describe_flags(FILE *stream, const command *described);

/* NULL if the command does not take it. */
const flag *command_find_flag(const command *taker, const char *name);

#endif
