/* The billhook command: picks a command, checks its usage and turns the result into a status. */
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "commands/commands.h"
#include "message.h"
#include "ranks/mpi_library.h"
#include "ranks/ranks.h"
#include "usage/nearest.h"

enum {
    STATUS_DONE = 0,
    STATUS_FAILED = 1,
    STATUS_WRONG_USAGE = 2
};

#define COMMON_FLAGS (FLAG(OUTPUT) | FLAG(HELP) | FLAG(VERSION))

static const command *const commands[] = {&policies_command, &plan_command, &replay_command,
                                          &inspect_command, NULL};

static void print_overview(FILE *stream) {
    fputs("billhook: train a model on less data\n\n"
          "Usage: billhook COMMAND [OPERANDS] [FLAGS]\n\nCommands:\n",
          stream);
    for (const command *const *each = commands; *each; each++)
        fprintf(stream, "  %-10s%s\n", (*each)->name, (*each)->summary);
    fputs("\nFlags:\n", stream);
    options_describe(stream, COMMON_FLAGS);
    fputs("\n'billhook COMMAND --help' lists a command's own flags.\n", stream);
}

static void print_help(FILE *stream, const command *chosen) {
    fprintf(stream, "Usage: billhook %s %s [FLAGS]\n\n%s\n\nFlags:\n", chosen->name,
            chosen->synopsis, chosen->details);
    options_describe(stream, chosen->flags | COMMON_FLAGS);
}

/* If there is no such command, says so and returns NULL. */
static const command *find_command(const char *name) {
    nearest search = {.word = name};
    for (const command *const *each = commands; *each; each++) {
        if (strcmp(name, (*each)->name) == 0)
            return *each;
        nearest_offer(&search, (*each)->name);
    }
    if (search.name)
        say("unknown command '%s'; did you mean '%s'?", name, search.name);
    else
        say("unknown command '%s'", name);
    return NULL;
}

static bool joins_ranks(const command *chosen, const options *opts) {
    return (chosen->flags & FLAG(NO_MPI)) && !opts->no_mpi && mpi_launched();
}

static bool check_usage(const command *chosen, const options *opts) {
    if (opts->operands.count < chosen->min_operands)
        return FAIL("'%s' needs %s", chosen->name, chosen->operand);
    if (opts->operands.count > chosen->max_operands)
        return FAIL("unexpected operand '%s'", opts->operands.items[chosen->max_operands]);
    if (joins_ranks(chosen, opts) && (opts->given & (FLAG(SHARD) | FLAG(SHARDS))))
        return FAIL("under an MPI launcher each rank is a shard: drop --shard and --shards, or "
                    "pass --no-mpi");
    return options_check(opts, chosen->flags | COMMON_FLAGS, chosen->required);
}

static int wrong_usage(const command *chosen) {
    if (chosen)
        fprintf(stderr, "Usage: billhook %s %s [FLAGS]\n", chosen->name, chosen->synopsis);
    fputs("Try 'billhook --help'.\n", stderr);
    return STATUS_WRONG_USAGE;
}

static int answer_question(const command *chosen, const options *opts) {
    output out = output_standard();
    if (opts->version)
        fprintf(out.stream, "billhook %s\n", bh_version());
    else if (chosen)
        print_help(out.stream, chosen);
    else
        print_overview(out.stream);
    return output_close(&out, true) ? STATUS_DONE : STATUS_FAILED;
}

static bool same_file(const char *a, const char *b) {
    struct stat first;
    struct stat second;
    return a && b && stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool spares_inputs(const options *opts) {
    const char *operand = opts->operands.count ? opts->operands.items[0] : "";
    const bool names_builtin = opts->losses && !strpbrk(operand, "./");
    const char *inputs[] = {opts->losses, names_builtin ? NULL : operand};
    const char *outputs[] = {opts->output, opts->checkpoint, opts->config.event_log};
    for (size_t in = 0; in < sizeof inputs / sizeof *inputs; in++)
        for (size_t out = 0; out < sizeof outputs / sizeof *outputs; out++)
            if (same_file(inputs[in], outputs[out]))
                return FAIL("%s is an input, and would be written over", outputs[out]);
    return true;
}

static bool execute(const command *chosen, const options *opts) {
    const char *path = ranks_leading() ? opts->output : "/dev/null";
    output out = output_standard();
    if (!spares_inputs(opts) || (path && !output_open(&out, path)))
        return false;
    return output_close(&out, chosen->run(opts, &out));
}

static int dispatch(options *opts, int argc, char *const *argv) {
    if (!options_parse(opts, argc, argv))
        return wrong_usage(NULL);
    const command *chosen = opts->command ? find_command(opts->command) : NULL;
    if (opts->command && !chosen)
        return wrong_usage(NULL);
    if (opts->help || opts->version)
        return answer_question(chosen, opts);
    if (!chosen) {
        print_overview(stderr);
        return STATUS_WRONG_USAGE;
    }
    if (!check_usage(chosen, opts))
        return wrong_usage(chosen);

    if (joins_ranks(chosen, opts) && !ranks_join(opts->config.sync_timeout))
        return STATUS_FAILED;
    return ranks_leave(execute(chosen, opts)) ? STATUS_DONE : STATUS_FAILED;
}

int main(int argc, char **argv) {
    /* A closed pipe or a size limit is then a failed write, which is reported like any other. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    setvbuf(stderr, NULL, _IOLBF, 0); /* so that the lines of several ranks do not mix */

    options opts;
    const int status = options_init(&opts, argc) ? dispatch(&opts, argc, argv) : STATUS_FAILED;
    options_free(&opts);
    return status;
}
