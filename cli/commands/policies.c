#include <string.h>

#include "commands/commands.h"
#include "message.h"
#include "printable.h"

static void print_param(FILE *stream, const bh_param_info *param, int name_width) {
    printable_format(stream, "  %-*s  %s%s(%s", name_width, param->name, param->help,
                     *param->help ? " " : "", param->allowed ? param->allowed : param->type);
    if (param->fallback)
        printable_format(stream, "; default %s)\n", param->fallback);
    else
        fputs("; off unless set)\n", stream);
}

static bool describe(FILE *stream, const char *policy) {
    bh_policy_info *info;
    bh_error error;
    if (bh_policy_describe(policy, &info, &error) != BH_OK)
        return FAIL("%s", error.message);

    size_t name_width = 0;
    for (int64_t i = 0; i < info->param_count; i++)
        if (strlen(info->params[i]->name) > name_width)
            name_width = strlen(info->params[i]->name);

    printable_format(stream, "%s%s%s\n", policy, *info->help ? ": " : "", info->help);
    for (int64_t i = 0; i < info->param_count; i++)
        print_param(stream, info->params[i], (int)name_width);
    bh_policy_info_free(info);
    return true;
}

static bool list_policies(const options *opts, output *out) {
    if (opts->operands.count > 0)
        return describe(out->stream, opts->operands.items[0]);
    for (int64_t i = 0; bh_policy_builtin(i); i++) {
        if (i > 0)
            fputc('\n', out->stream);
        if (!describe(out->stream, bh_policy_builtin(i)))
            return false;
    }
    return true;
}

const command policies_command = {
    .name = "policies",
    .synopsis = "[POLICY]",
    .summary = "list the policies and their parameters",
    .details = "Lists the built-in policies and their parameters, or describes one POLICY: a\n"
               "built-in name or the path of a .lua file.",
    .operand_use = PATH_SCRIPT,
    .max_operands = 1,
    .run = list_policies,
};
