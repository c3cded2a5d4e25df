#include "policy/script.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/nearest.h"

static bool is_path(const char *policy) {
    const char *dot = strrchr(policy, '.');
    return strchr(policy, '/') || (dot && strcasecmp(dot, ".lua") == 0);
}

static bh_status find_builtin(const bh_embedded_file *builtins, const char *name, const char **text,
                              bh_error *error) {
    bh_nearest nearest = {.typed = name};
    char known[512] = "";
    for (const bh_embedded_file *builtin = builtins; builtin->name; builtin++) {
        if (strcmp(builtin->name, name) == 0) {
            *text = builtin->text;
            return BH_OK;
        }
        bh_nearest_offer(&nearest, builtin->name);
        const size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "", builtin->name);
    }
    if (nearest.best)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "unknown policy '%.200s': did you mean '%s'?",
                       name, nearest.best);
    return BH_FAIL(error, BH_ERROR_ARGUMENT,
                   "unknown policy '%.200s': give the path of a .lua file, or one of %s", name,
                   known);
}

static char *absolute_path(bh_heap *heap, const char *path) {
    char folder[PATH_MAX];
    if (path[0] == '/' || !getcwd(folder, sizeof folder))
        return bh_copy_string(heap, path);
    const size_t size = strlen(folder) + strlen(path) + 2;
    char *whole = bh_alloc(heap, size);
    if (whole)
        snprintf(whole, size, "%s/%s", folder, path);
    return whole;
}

static bh_status fetch_text(bh_script *script, bh_heap *heap, const bh_embedded_file *builtins,
                            const char *source, bh_error *error) {
    if (!source && is_path(script->name)) {
        script->path = absolute_path(heap, script->name);
        if (!script->path)
            return BH_FAIL_MEMORY(error, "loading the policy");
        return bh_file_read(heap, script->name, BH_MAX_SCRIPT_BYTES, &script->text, &script->size,
                            error);
    }
    if (!source)
        BH_TRY(find_builtin(builtins, script->name, &source, error));
    script->size = strnlen(source, BH_MAX_SCRIPT_BYTES + 1);
    if (script->size > BH_MAX_SCRIPT_BYTES)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the policy's text is over the limit of %d bytes",
                       BH_MAX_SCRIPT_BYTES);
    script->text = bh_copy_text(heap, source, script->size);
    return script->text ? BH_OK : BH_FAIL_MEMORY(error, "loading the policy");
}

bh_status bh_script_open(bh_script *script, bh_heap *heap, const bh_embedded_file *builtins,
                         const char *policy, const char *source, const char *params,
                         bh_error *error) {
    *script = (bh_script){0};
    if (!policy && !source)
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "no policy was given: name a built-in one or the path of a .lua file");
    if (params && strnlen(params, BH_MAX_PARAMS_BYTES + 1) > BH_MAX_PARAMS_BYTES)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the parameters are over the limit of %d bytes",
                       BH_MAX_PARAMS_BYTES);
    script->name = bh_copy_string(heap, policy ? policy : "policy");
    script->params = bh_copy_string(heap, params && params[0] ? params : "{}");
    const bh_status status = script->name && script->params
                                 ? fetch_text(script, heap, builtins, source, error)
                                 : BH_FAIL_MEMORY(error, "loading the policy");
    if (status != BH_OK)
        bh_script_close(script);
    return status;
}

void bh_script_close(bh_script *script) {
    bh_free(script->name);
    bh_free(script->path);
    bh_free(script->text);
    bh_free(script->params);
    bh_free(script->resolved);
    *script = (bh_script){0};
}
