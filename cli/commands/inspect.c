#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "commands/commands.h"
#include "io/json.h"
#include "io/json_reader.h"
#include "message.h"
#include "printable.h"

typedef struct inspect_options {
    bool json;
    bool source;
} inspect_options;

static const flag flags[] = {
    {"--json", "", &switch_type, "print one JSON object, with the script",
     OWN(inspect_options, json)},
    {"--source", "", &switch_type, "print the saved script alone", OWN(inspect_options, source)},
    {0},
};

static bool check_flags(const options *opts) {
    const inspect_options *own = opts->own;
    return !(own->json && own->source) || FAIL("give --json or --source, not both");
}

typedef struct row {
    const char *label;
    const char *member;
    const char *dull; /* a value that is not worth a line, or NULL */
    bool share;
} row;

static const row rows[] = {
    {"kind", .member = "kind"},
    {"policy", .member = "policy"},
    {"script hash", .member = "script_hash"},
    {"parameters", .member = "params", .dull = "{}"},
    {"change waiting", .member = "change_waiting", .dull = "false"},
    {"samples", .member = "samples"},
    {"epochs", .member = "epochs"},
    {"seed", .member = "seed"},
    {"save", .member = "save"},
    {"budget", .member = "budget", .dull = "0"},
    {"step size", .member = "step_size", .dull = "0"},
    {"score decay", .member = "score_decay", .dull = "0"},
    {"decay from zero", .member = "decay_from_zero", .dull = "false"},
    {"normalize weights", .member = "normalize_weights", .dull = "false"},
    {"fingerprint", .member = "fingerprint"},
    {"signals", .member = "signals", .dull = "[]"},
    {"columns", .member = "columns", .dull = "[]"},
    {"epoch", .member = "epoch"},
    {"plan digest", .member = "digest"},
    {"plan length", .member = "kept"},
    {"cursor", .member = "cursor"},
    {"samples spent", .member = "spent"},
    {"step", .member = "step"},
    {"steps", .member = "steps", .dull = "0"},
    {"weighings", .member = "weighing", .dull = "0"},
    {"progress", .member = "progress", .share = true},
    {"saved so far", .member = "saved", .share = true},
    {"done", .member = "done", .dull = "false"},
    {"final share", .member = "final_share", .share = true},
    {"rounds", .member = "rounds"},
    {"round", .member = "round"},
    {"snapshot", .member = "snapshot"},
    {"metrics", .member = "metrics"},
    {"weights", .member = "weights"},
    {"remaining", .member = "remaining"},
    {"remaining share", .member = "share", .share = true},
    {"mask digest", .member = "mask_digest"},
    {"format", .member = "format"},
    {"bytes", .member = "bytes"},
};

static bool print_row(FILE *stream, const char *description, const row *shown) {
    char *value = json_member(span_of(description), shown->member);
    if (!value)
        return FAIL("out of memory");
    if (*value && !(shown->dull && strcmp(value, shown->dull) == 0)) {
        fprintf(stream, "%-19s", shown->label);
        if (shown->share)
            fprintf(stream, "%.1f%%", 100 * strtod(value, NULL));
        else
            printable_write(stream, value, PRINTABLE_LINE);
        fputc('\n', stream);
    }
    free(value);
    return true;
}

/* A list of named objects, each of which gets a line: its name, then each detail after its lead. */
typedef struct list {
    const char *label;
    const char *member;
    struct {
        const char *lead;
        const char *member;
    } details[5];
    const char *ending;
} list;

static const list lists[] = {
    {"tensor",
     "tensors",
     {{"", "name"}, {" ", "shape"}, {": ", "remaining"}, {" of ", "weights"}},
     " remain"},
    {"source",
     "sources",
     {{"", "name"}, {": weight ", "weight"}, {", ", "on_end"}, {", ", "taken"}},
     " batches taken"},
};

static bool print_item(FILE *stream, span item, const list *shown) {
    fprintf(stream, "%-19s", shown->label);
    for (size_t i = 0; shown->details[i].member; i++) {
        char *value = json_member(item, shown->details[i].member);
        if (!value)
            return FAIL("out of memory");
        fputs(shown->details[i].lead, stream);
        printable_write(stream, value, PRINTABLE_LINE);
        free(value);
    }
    fprintf(stream, "%s\n", shown->ending);
    return true;
}

static bool print_list(FILE *stream, const char *description, const list *shown) {
    json_value item;
    if (!json_find(span_of(description), shown->member, &item))
        return true;
    json_reader items = json_open(item.text);
    json_next(&items, &item);
    while (json_next(&items, &item) && json_finish(&items, &item))
        if (item.type == JSON_OBJECT && !print_item(stream, item.text, shown))
            return false;
    return true;
}

static bool print_text(FILE *stream, const char *description) {
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        if (!print_row(stream, description, &rows[i]))
            return false;
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        if (!print_list(stream, description, &lists[i]))
            return false;
    return true;
}

static bool print_json(FILE *stream, const char *description) {
    printable_write(stream, description, PRINTABLE_JSON);
    fputc('\n', stream);
    return true;
}

/* A file gets the script as it is. A pipe may end in a terminal. */
static bool print_source(FILE *stream, const char *description) {
    char *source = json_member(span_of(description), "source");
    if (!source)
        return FAIL("out of memory");
    struct stat target;
    if (fstat(fileno(stream), &target) == 0 && S_ISREG(target.st_mode))
        fputs(source, stream);
    else
        printable_write(stream, source, PRINTABLE_LINES);
    free(source);
    return true;
}

typedef struct inspection {
    bool (*print)(FILE *stream, const char *description);
    FILE *stream;
    bool printed;
} inspection;

static void receive(void *user, const char *description) {
    inspection *self = user;
    self->printed = self->print(self->stream, description);
}

static bool inspect(const options *opts, output *out) {
    const inspect_options *own = opts->own;
    inspection self = {.print = own->source ? print_source : print_text, .stream = out->stream};
    if (own->json)
        self.print = print_json;
    bh_error error;
    if (bh_checkpoint_describe(opts->operands.items[0], receive, &self, &error) != BH_OK)
        return FAIL("%s", error.message);
    return self.printed;
}

const command inspect_command = {
    .name = "inspect",
    .synopsis = "FILE",
    .summary = "describe a checkpoint or a mask",
    .details = "Checks the checkpoint or mask FILE and describes it, without running a script.",
    .operand = "the path of a checkpoint",
    .operand_use = PATH_READ,
    .min_operands = 1,
    .max_operands = 1,
    .flags = flags,
    .own_size = sizeof(inspect_options),
    .check = check_flags,
    .run = inspect,
};
