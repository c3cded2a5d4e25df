#include "lua/runner.h"

#include "lua/context.h"
#include "lua/embedded.h"
#include "lua/plan.h"
#include "lua/runtime.h"
#include "lua/state.h"

/* Pops a string into a copy on the engine's heap. */
static char *pop_text(lua_State *L) {
    char *text =
        bh_need(L, bh_copy_string(bh_sandbox_of(L)->run->domain->heap, lua_tostring(L, -1)));
    lua_pop(L, 1);
    return text;
}

static int check_body(lua_State *L) {
    char **params = bh_sandbox_of(L)->job;
    bh_runtime_load(L);
    lua_getfield(L, -1, "params_json");
    lua_insert(L, -2);
    lua_call(L, 1, 1);
    *params = pop_text(L);
    return 0;
}

static bh_status check(const bh_run *run, char **params, bh_error *error) {
    return bh_sandbox_run(run, check_body, params, error);
}

typedef struct planning {
    const bh_context *context;
    bh_proposal *proposal;
} planning;

static int plan_body(lua_State *L) {
    const planning *job = bh_sandbox_of(L)->job;
    bh_runtime_load(L);
    lua_getfield(L, -1, "plan");
    lua_insert(L, -2);
    bh_push_context(L, job->context);
    lua_pushboolean(L, job->context->migrating);
    lua_call(L, 3, 3); /* the plan, the state and the log */

    job->proposal->log = pop_text(L);
    bh_pop_state(L, &job->proposal->state);
    bh_draft *draft = bh_test_plan(L, -1);
    job->proposal->draft = *draft;
    job->proposal->line = bh_sandbox_of(L)->line;
    *draft = (bh_draft){0};
    return 0;
}

static bh_status plan(const bh_run *run, const bh_context *context, bh_proposal *proposal,
                      bh_error *error) {
    return bh_sandbox_run(run, plan_body, &(planning){context, proposal}, error);
}

const bh_runner bh_lua_runner = {.builtins = bh_embedded_policies, .check = check, .plan = plan};
