#include "policy/script.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/nearest.h"

bool bh_is_script_path(const char *policy) {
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

static bh_status fetch_text(bh_script *script, bh_heap *heap, const bh_embedded_file *builtins,
                            const char *source, bh_error *error) {
    if (!source && bh_is_script_path(script->name)) {
        script->path = bh_absolute_path(heap, script->name);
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

static bh_status check_params(const char *params, bh_error *error) {
    if (params && strnlen(params, BH_MAX_PARAMS_BYTES + 1) > BH_MAX_PARAMS_BYTES)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the parameters are over the limit of %d bytes",
                       BH_MAX_PARAMS_BYTES);
    return BH_OK;
}

static char *copy_params(bh_heap *heap, const char *params) {
    return bh_copy_string(heap, params && params[0] ? params : "{}");
}

/* A host may give source text and leave the name at its default. That built-in is not to blame. */
static const char *name_of(const bh_embedded_file *builtins, const char *policy,
                           const char *source) {
    const char *builtin = NULL;
    if (policy && source && find_builtin(builtins, policy, &builtin, NULL) == BH_OK)
        return strcmp(builtin, source) == 0 ? policy : "policy";
    return policy ? policy : "policy";
}

bh_status bh_script_open(bh_script *script, bh_heap *heap, const bh_embedded_file *builtins,
                         const char *policy, const char *source, const char *params,
                         bh_error *error) {
    *script = (bh_script){0};
    if (!policy && !source)
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "no policy was given: name a built-in one or the path of a .lua file");
    if (policy && strnlen(policy, PATH_MAX) == PATH_MAX)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the policy's name is over the limit of %d bytes",
                       PATH_MAX - 1);
    BH_TRY(check_params(params, error));
    script->name = bh_copy_string(heap, name_of(builtins, policy, source));
    script->params = copy_params(heap, params);
    const bh_status status = script->name && script->params
                                 ? fetch_text(script, heap, builtins, source, error)
                                 : BH_FAIL_MEMORY(error, "loading the policy");
    if (status != BH_OK)
        bh_script_close(script);
    return status;
}

bh_status bh_script_copy(bh_script *copy, bh_heap *heap, const bh_script *script, bh_error *error) {
    *copy = (bh_script){0};
    BH_TRY(check_params(script->params, error));
    *copy = (bh_script){
        .name = bh_copy_string(heap, script->name),
        .path = script->path ? bh_copy_string(heap, script->path) : NULL,
        .text = bh_copy_text(heap, script->text, script->size),
        .size = script->size,
        .params = copy_params(heap, script->params),
    };
    if (copy->name && (copy->path || !script->path) && copy->text && copy->params)
        return BH_OK;
    bh_script_close(copy);
    return BH_FAIL_MEMORY(error, "loading the policy");
}

void bh_script_close(bh_script *script) {
    bh_free(script->name);
    bh_free(script->path);
    bh_free(script->text);
    bh_free(script->params);
    bh_free(script->resolved);
    *script = (bh_script){0};
}

uint64_t bh_script_hash(const bh_script *script) {
    return script->text ? bh_hash(0, script->text, script->size) : 0;
}

bool bh_script_same_text(const bh_script *script, const bh_script *other) {
    return script->size == other->size && memcmp(script->text, other->text, script->size) == 0;
}

bool bh_script_outdated(const bh_script *script, bh_heap *heap) {
    bh_script now = {0};
    const bool outdated = script->path &&
                          bh_file_read(heap, script->path, BH_MAX_SCRIPT_BYTES, &now.text,
                                       &now.size, NULL) == BH_OK &&
                          !bh_script_same_text(script, &now);
    bh_script_close(&now);
    return outdated;
}

void bh_put_script(bh_writer *writer, const bh_script *script) {
    bh_put_string(writer, script->name);
    bh_put_string(writer, script->path);
    bh_put_text(writer, script->text, script->size);
    bh_put_string(writer, script->params);
}

void bh_get_script(bh_reader *reader, bh_script *script) {
    script->name = bh_get_string(reader, PATH_MAX);
    script->path = bh_get_string(reader, 2 * (size_t)PATH_MAX);
    script->text = bh_get_text(reader, BH_MAX_SCRIPT_BYTES, &script->size);
    script->params = bh_get_string(reader, BH_MAX_PARAMS_BYTES);
    bh_expect(reader, script->name && script->text && script->params);
}

void bh_put_optional_script(bh_writer *writer, const bh_script *script) {
    bh_put_word(writer, script->text != NULL);
    if (script->text)
        bh_put_script(writer, script);
}

void bh_get_optional_script(bh_reader *reader, bh_script *script) {
    if (bh_get_at_most(reader, 1))
        bh_get_script(reader, script);
}
