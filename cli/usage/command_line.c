#include "usage/command_line.h"

#include <stdlib.h>
#include <string.h>

#include "io/mapped_file.h"
#include "message.h"
#include "usage/nearest.h"

/* ---- A command's flags ----------------------------------------------------------------------- */

/* Counts *index down over the rows, those of included tables too, and stops at 0. */
static const flag *count_down(const flag *table, size_t *index) { // NOLINT(misc-no-recursion)
    for (const flag *row = table; row && (row->name || row->table); row++) {
        const flag *found = row->table ? count_down(row->table, index) : NULL;
        if (found)
            return found;
        if (row->name && (*index)-- == 0)
            return row;
    }
    return NULL;
}

/* NULL past the last. */
static const flag *flag_at(const command *taker, size_t index) {
    const flag *own = taker ? count_down(taker->flags, &index) : NULL;
    return own ? own : count_down(common_flags, &index);
}

static void *field_of(options *opts, const flag *spec) {
    return (char *)(spec->shared ? opts : opts->own) + spec->offset;
}

const flag *command_find_flag(const command *taker, const char *name) {
    const flag *spec;
    for (size_t i = 0; (spec = flag_at(taker, i)); i++)
        if (strcmp(name, spec->name) == 0 || (spec->alias && strcmp(name, spec->alias) == 0))
            break;
    return spec;
}

void command_describe_flags(FILE *stream, const command *described) {
    const flag *spec;
    for (size_t i = 0; (spec = flag_at(described, i)); i++) {
        char form[64];
        snprintf(form, sizeof form, "%s%s%s %s", spec->alias ? spec->alias : "",
                 spec->alias ? ", " : "", spec->name, spec->placeholder);
        fprintf(stream, "  %-22s  %s\n", form, spec->help);
    }
}

/* ---- Parsing --------------------------------------------------------------------------------- */

static bool unknown(const char *what, const nearest *search) {
    if (search->name)
        return FAIL("unknown %s '%s'; did you mean '%s'?", what, search->word, search->name);
    return FAIL("unknown %s '%s'", what, search->word);
}

static void offer_flags(nearest *search, const command *taker) {
    const flag *spec;
    for (size_t i = 0; (spec = flag_at(taker, i)); i++)
        nearest_offer(search, spec->name);
}

/* The flag that `word` names before any '=': the chosen command's, or else another's. */
static bool find_flag(const command *chosen, const char *word, const flag **spec) {
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    *spec = command_find_flag(chosen, name);
    for (const command *const *each = commands; *each && !*spec; each++)
        *spec = command_find_flag(*each, name);
    if (*spec)
        return true;

    nearest search = {.word = name};
    offer_flags(&search, chosen);
    for (const command *const *each = commands; *each && !chosen; each++)
        offer_flags(&search, *each);
    return unknown("flag", &search);
}

/* Reads the flag at argv[*at], and moves *at on to its value if that is the next word. */
static bool read_flag(const command *chosen, char *const *argv, int *at, const flag **spec,
                      const char **value) {
    if (!find_flag(chosen, argv[*at], spec))
        return false;
    const char *equals = strchr(argv[*at], '=');
    *value = equals ? equals + 1 : "";
    if ((*spec)->type == &switch_type)
        return !equals || FAIL("%s takes no value", (*spec)->name);
    if (equals)
        return true;
    *value = argv[++*at];
    return (*value && strncmp(*value, "--", 2) != 0) ||
           FAIL("%s needs a value: %s", (*spec)->name, (*spec)->type->expected);
}

static bool is_flag(const char *word) {
    return word[0] == '-' && word[1] != '\0';
}

/* The command is the first word that is neither a flag nor a flag's value. */
static bool find_command(char *const *argv, int *at, const command **chosen) {
    const flag *spec;
    const char *value;
    for (*at = 1; argv[*at] && is_flag(argv[*at]); ++*at) {
        if (strcmp(argv[*at], "--") == 0) {
            ++*at;
            break;
        }
        if (!read_flag(NULL, argv, at, &spec, &value))
            return false;
    }
    if (!argv[*at])
        return true;

    nearest search = {.word = argv[*at]};
    for (const command *const *each = commands; *each; each++) {
        if (strcmp(search.word, (*each)->name) == 0) {
            *chosen = *each;
            return true;
        }
        nearest_offer(&search, (*each)->name);
    }
    return unknown("command", &search);
}

static bool make_room(options *opts, const command *chosen, int argc) {
    opts->operands.items = (const char **)calloc((size_t)argc + 1, sizeof(char *));
    opts->given.items = (const char **)calloc((size_t)argc + 1, sizeof(char *));
    opts->own = calloc(1, chosen && chosen->own_size ? chosen->own_size : 1);
    if (!opts->operands.items || !opts->given.items || !opts->own)
        return FAIL("out of memory");
    if (chosen && chosen->own_defaults)
        memcpy(opts->own, chosen->own_defaults, chosen->own_size);
    return true;
}

static bool take_flag(command_line *line, char *const *argv, int *at) {
    const flag *spec;
    const char *value;
    if (!read_flag(line->chosen, argv, at, &spec, &value))
        return false;
    if (!command_find_flag(line->chosen, spec->name)) {
        line->foreign = line->foreign ? line->foreign : spec;
        return true;
    }
    line->opts.given.items[line->opts.given.count++] = spec->name;
    return flag_store(spec, value, field_of(&line->opts, spec));
}

bool command_line_parse(command_line *line, int argc, char *const *argv) {
    *line = (command_line){.opts = options_default()};
    int command_at = 0;
    if ((argc > 0 && !find_command(argv, &command_at, &line->chosen)) ||
        !make_room(&line->opts, line->chosen, argc))
        return false;

    word_list *operands = &line->opts.operands;
    bool flags_ended = false;
    for (int at = 1; at < argc; at++) {
        if (at == command_at)
            continue;
        if (flags_ended || !is_flag(argv[at]))
            operands->items[operands->count++] = argv[at];
        else if (strcmp(argv[at], "--") == 0)
            flags_ended = true;
        else if (!take_flag(line, argv, &at))
            return false;
    }
    return true;
}

void command_line_free(command_line *line) {
    const flag *spec;
    for (size_t i = 0; line->opts.own && (spec = flag_at(line->chosen, i)); i++)
        if (spec->type->repeats)
            free((void *)((word_list *)field_of(&line->opts, spec))->items);
    free((void *)line->opts.operands.items);
    free((void *)line->opts.given.items);
    free(line->opts.own);
}

/* ---- Checking -------------------------------------------------------------------------------- */

bool command_line_check(const command_line *line) {
    const command *chosen = line->chosen;
    const options *opts = &line->opts;
    if (opts->operands.count < chosen->min_operands)
        return FAIL("'%s' needs %s", chosen->name, chosen->operand);
    if (opts->operands.count > chosen->max_operands)
        return FAIL("unexpected operand '%s'", opts->operands.items[chosen->max_operands]);
    if (line->foreign)
        return FAIL("'%s' does not take %s", chosen->name, line->foreign->name);
    for (size_t i = 0; i < sizeof chosen->required / sizeof *chosen->required; i++) {
        const char *name = chosen->required[i];
        if (name && !options_given(opts, name))
            return FAIL("'%s' needs %s %s", chosen->name, name,
                        command_find_flag(chosen, name)->placeholder);
    }
    return !chosen->check || chosen->check(opts);
}

bool command_line_reserve_paths(command_line *line) {
    options *opts = &line->opts;
    if (!opts->output && !path_reserve("-", PATH_REPLACED, "--output"))
        return false;
    const flag *spec;
    for (size_t i = 0; (spec = flag_at(line->chosen, i)); i++)
        if (spec->use && !path_reserve(*(const char **)field_of(opts, spec), spec->use, spec->name))
            return false;
    /* The script alone is reserved, for outputs that come later. There may be thousands of others.
     */
    const path_use use = line->chosen->operand_use;
    for (size_t i = 0; i < opts->operands.count; i++)
        if (!(use == PATH_SCRIPT ? path_reserve : path_check)(opts->operands.items[i], use, ""))
            return false;
    return true;
}
