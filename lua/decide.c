#include "lua/decide.h"

#include "column/formula.h"
#include "lua/runtime.h"
#include "lua/state.h"
#include "lua/values.h"

/* Pops a string into a copy on the engine's heap. */
static char *pop_text(lua_State *L) {
    char *text =
        bh_need(L, bh_copy_string(bh_sandbox_of(L)->call->domain->heap, lua_tostring(L, -1)));
    lua_pop(L, 1);
    return text;
}

/* Loads the script, and pushes a method of its object and then the object. */
static void push_method(lua_State *L, const char *name) {
    bh_runtime_load(L);
    lua_getfield(L, -1, name);
    lua_insert(L, -2);
}

static int check_body(lua_State *L) {
    char **params = bh_sandbox_of(L)->job;
    push_method(L, "params_json");
    lua_call(L, 1, 1);
    *params = pop_text(L);
    bh_embedded_file **runtime = bh_sandbox_of(L)->call->runtime;
    if (runtime && !*runtime)
        *runtime = bh_runtime_compile(L);
    return 0;
}

bh_status bh_script_check(const bh_script_call *call, char **params, bh_error *error) {
    return bh_sandbox_run(call, check_body, params, error);
}

typedef struct changing {
    const char *changes;
    char **params;
} changing;

static int change_body(lua_State *L) {
    bh_sandbox *box = bh_sandbox_of(L);
    const changing *job = box->job;
    push_method(L, "changed_params");
    lua_pushstring(L, box->call->script->params);
    lua_pushstring(L, job->changes);
    box->blame = BH_ERROR_ARGUMENT;
    lua_call(L, 3, 1);
    *job->params = pop_text(L);
    return 0;
}

bh_status bh_script_change_params(const bh_script_call *call, const char *changes, char **params,
                                  bh_error *error) {
    return bh_sandbox_run(call, change_body, &(changing){changes, params}, error);
}

typedef struct deciding {
    bh_question question;
    bh_script_output *output;
} deciding;

static int decide_body(lua_State *L) {
    const bh_sandbox *box = bh_sandbox_of(L);
    const deciding *job = box->job;
    const bh_question *question = &job->question;
    push_method(L, "decide");
    question->push_context(L, question->context);
    lua_pushboolean(L, box->call->migrating);
    lua_pushboolean(L, box->call->early);
    lua_call(L, 4, 2); /* the function that winds up, and the answer */

    const int wind_up = lua_gettop(L) - 1;
    question->take_answer(L, question->context, question->answer);
    lua_settop(L, wind_up);
    lua_call(L, 0, 2); /* the state and the log */
    job->output->log = pop_text(L);
    bh_pop_state(L, &job->output->state);
    job->output->line = box->line;
    return 0;
}

bh_status bh_lua_decide(const bh_script_call *call, bh_question question, bh_script_output *output,
                        bh_error *error) {
    return bh_sandbox_run(call, decide_body, &(deciding){question, output}, error);
}

/* ---- Making a ctx ---------------------------------------------------------------------------- */

const void *bh_context_of(lua_State *L) {
    return ((const deciding *)bh_sandbox_of(L)->job)->question.context;
}

void bh_set_number(lua_State *L, const char *name, double number) {
    lua_pushnumber(L, number);
    lua_setfield(L, -2, name);
}

void bh_set_column(lua_State *L, const char *name, bh_column *column) {
    BH_PUSH_COLUMN(L, bh_column_retain(column));
    lua_setfield(L, -2, name);
}

void bh_set_mask(lua_State *L, const char *name, bh_mask *mask) {
    BH_PUSH_MASK(L, bh_mask_retain(mask));
    lua_setfield(L, -2, name);
}

static int context_share(lua_State *L) {
    for (int index = 2; index <= 3; index++)
        if (lua_type(L, index) != LUA_TNUMBER)
            bh_raise_argument(L, index, "a share and a count");
    lua_pushnumber(L, bh_share(lua_tonumber(L, 2), lua_tonumber(L, 3)));
    return 1;
}

static int context_random(lua_State *L) {
    const bh_key key = bh_named_or_next_key(L, 2);
    BH_PUSH_COLUMN(L, bh_column_uniform(bh_sandbox_of(L)->call->domain, key));
    return 1;
}

void bh_finish_context(lua_State *L, const luaL_Reg *methods, const luaL_Reg *lazy_fields) {
    static const luaL_Reg shared[] = {
        {"share", context_share}, {"random", context_random}, {NULL, NULL}};
    bh_push_state(L, bh_sandbox_of(L)->call->state);
    lua_setfield(L, -2, "state");

    bh_runtime_push(L, "context", "new");
    lua_insert(L, -2);
    lua_newtable(L);
    if (lazy_fields)
        luaL_setfuncs(L, lazy_fields, 0);
    lua_newtable(L);
    bh_set_methods(L, shared);
    if (methods)
        bh_set_methods(L, methods);
    lua_call(L, 3, 1);
}
