/* bh_policy_builtin and bh_policy_describe. */
#include <string.h>

#include "base/error.h"
#include "lua/runtime.h"

const char *bh_policy_builtin(int64_t index) {
    const bh_embedded_file *builtin = bh_embedded_policies;
    for (; builtin->name && index != 0; index--)
        builtin++;
    return builtin->name;
}

typedef struct description {
    bh_heap heap;
    bh_policy_info info;
    bh_param_info *params;
    const bh_param_info **pointers;
} description;

static const char *pop_copy(lua_State *L) {
    const char *text = lua_tostring(L, -1);
    if (text)
        text = bh_need(L, bh_copy_string(bh_sandbox_of(L)->call->domain->heap, text));
    lua_pop(L, 1);
    return text;
}

static const char *copy_field(lua_State *L, const char *name) {
    lua_getfield(L, -1, name);
    return pop_copy(L);
}

static double number_field(lua_State *L, const char *name) {
    lua_getfield(L, -1, name);
    const double number = lua_tonumber(L, -1);
    lua_pop(L, 1);
    return number;
}

static void copy_choices(lua_State *L, bh_heap *heap, bh_param_info *param) {
    lua_getfield(L, -1, "choices");
    const size_t count = lua_objlen(L, -1);
    const char **choices = (const char **)bh_need(L, bh_alloc(heap, count * sizeof *choices));
    param->choices = choices;
    for (size_t i = 0; i < count; i++, param->choice_count++) {
        lua_rawgeti(L, -1, (int)i + 1);
        choices[i] = pop_copy(L);
    }
    lua_pop(L, 1);
}

static int describe_body(lua_State *L) {
    description *result = bh_sandbox_of(L)->job;
    bh_runtime_load(L);
    lua_getfield(L, -1, "describe");
    lua_insert(L, -2);
    lua_call(L, 1, 1);

    const size_t count = lua_objlen(L, -1);
    result->params = bh_need(L, bh_alloc_zeroed(&result->heap, count * sizeof(bh_param_info)));
    result->pointers = bh_need(L, bh_alloc(&result->heap, count * sizeof(bh_param_info *)));
    result->info = (bh_policy_info){
        .size = sizeof result->info, .param_count = (int64_t)count, .params = result->pointers};
    result->info.help = copy_field(L, "help");
    result->info.hook = copy_field(L, "hook");
    for (size_t i = 0; i < count; i++) {
        bh_param_info *param = &result->params[i];
        result->pointers[i] = param;
        lua_rawgeti(L, -1, (int)i + 1);
        param->size = sizeof *param;
        param->name = copy_field(L, "name");
        param->type = copy_field(L, "type");
        param->fallback = copy_field(L, "fallback");
        param->allowed = copy_field(L, "allowed");
        param->help = copy_field(L, "help");
        param->min = number_field(L, "min");
        param->max = number_field(L, "max");
        copy_choices(L, &result->heap, param);
        lua_pop(L, 1);
    }
    return 0;
}

/* A name that no kind has is taken to be meant for samples. */
static const bh_embedded_file *builtins_for(const char *policy) {
    const bh_embedded_file *const others[] = {bh_embedded_mix_policies,
                                              bh_embedded_sparsity_policies, NULL};
    for (size_t kind = 0; policy && others[kind]; kind++)
        for (const bh_embedded_file *builtin = others[kind]; builtin->name; builtin++)
            if (strcmp(builtin->name, policy) == 0)
                return others[kind];
    return bh_embedded_policies;
}

static bh_status describe(description *result, const char *policy, bh_error *error) {
    bh_script script;
    BH_TRY(bh_script_open(&script, &result->heap, builtins_for(policy), policy, NULL, NULL, error));
    const bh_domain domain = bh_domain_make(&result->heap, 1, 1, true);
    const bh_script_call call = {
        .script = &script, .domain = &domain, .limits = bh_default_limits(1)};
    const bh_status status = bh_sandbox_run(&call, describe_body, result, error);
    result->info.source = script.text;
    script.text = NULL;
    bh_script_close(&script);
    return status;
}

bh_status bh_policy_describe(const char *policy, bh_policy_info **info, bh_error *error) {
    if (!info)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the place for the description is NULL");
    *info = NULL;
    description *result = bh_heap_owner_new(sizeof *result);
    if (!result)
        return BH_FAIL_MEMORY(error, "describing the policy");
    const bh_status status = describe(result, policy, error);
    if (status == BH_OK)
        *info = &result->info;
    else
        bh_policy_info_free(&result->info);
    return status;
}

void bh_policy_info_free(bh_policy_info *info) {
    if (!info)
        return;
    description *whole = (description *)((char *)info - offsetof(description, info));
    for (int64_t i = 0; i < info->param_count; i++) {
        const bh_param_info *param = &whole->params[i];
        const char *texts[] = {param->name, param->type, param->fallback, param->allowed,
                               param->help};
        for (size_t text = 0; text < sizeof texts / sizeof *texts; text++)
            bh_free((void *)texts[text]);
        for (int64_t choice = 0; choice < param->choice_count; choice++)
            bh_free((void *)param->choices[choice]);
        bh_free((void *)param->choices);
    }
    bh_free((void *)info->help);
    bh_free((void *)info->hook);
    bh_free((void *)info->source);
    bh_free((void *)whole->pointers);
    bh_free(whole->params);
    bh_heap_owner_free(whole);
}
