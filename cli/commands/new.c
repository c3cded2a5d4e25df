#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "commands/commands.h"
#include "embedded.h"
#include "message.h"
#include "printable.h"

typedef struct new_options {
    const char *from;
} new_options;

static const flag flags[] = {
    {"--from", "POLICY", &text_type, "start from a copy of this policy", OWN(new_options, from),
     .use = PATH_SCRIPT},
    {0},
};

static bool names_a_file(const options *opts) {
    const char *name = opts->operands.items[0];
    const char *slash = strrchr(name, '/');
    const char *last = slash ? slash + 1 : name;
    if (last[strspn(last, ".")] == '\0')
        return FAIL("'%s' is no name for a file", name);
    return !opts->output || FAIL("'new' takes the file's name as its operand, not from --output");
}

/* One that later commands take as a path, and not as a built-in name or a flag. */
static char *path_for(const char *name) {
    const char *dot = strrchr(name, '.');
    const char *ending = dot && strcasecmp(dot, ".lua") == 0 ? "" : ".lua";
    char *path;
    return asprintf(&path, "%s%s%s", *name == '-' ? "./" : "", name, ending) < 0 ? NULL : path;
}

static bool create(const char *path, const char *text) {
    FILE *file = fopen(path, "wx");
    if (!file && errno == EEXIST)
        return FAIL("%s exists already, and is left as it is", path);
    if (!file)
        return FAIL("cannot write %s: %s", path, strerror(errno));
    const bool written = fputs(text, file) >= 0;
    if (fclose(file) == 0 && written)
        return true;
    say("cannot write %s: %s", path, strerror(errno));
    remove(path);
    return false;
}

static bool write_script(const char *name, const char *text, output *out) {
    char *path = path_for(name);
    const bool created = path ? create(path, text) : FAIL("out of memory");
    if (created) {
        fputs("Wrote ", out->stream);
        shell_write_word(out->stream, path);
        fputs(". Edit it, and then run\n  billhook check ", out->stream);
        shell_write_word(out->stream, path);
        fputc('\n', out->stream);
    }
    free(path);
    return created;
}

static bool start_policy(const options *opts, output *out) {
    const char *from = ((const new_options *)opts->own)->from;
    bh_policy_info *info = NULL;
    bh_error error;
    if (from && bh_policy_describe(from, &info, &error) != BH_OK)
        return FAIL("%s", error.message);
    const bool written =
        write_script(opts->operands.items[0], info ? info->source : starter_lua, out);
    bh_policy_info_free(info);
    return written;
}

const command new_command = {
    .name = "new",
    .synopsis = "NAME",
    .summary = "write a commented script to start a policy from",
    .details = "Writes NAME.lua, a working policy with comments on how to change it. It never\n"
               "replaces a file.",
    .operand = "a name for the script",
    .min_operands = 1,
    .max_operands = 1,
    .flags = flags,
    .own_size = sizeof(new_options),
    .check = names_a_file,
    .run = start_policy,
};
