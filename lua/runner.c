#include "lua/runner.h"

#include "lua/context.h"
#include "lua/decide.h"
#include "lua/embedded.h"
#include "lua/plan.h"
#include "lua/runtime.h"
#include "lua/values.h"

static void take_plan(lua_State *L, const void *context, void *answer) {
    const bh_history *history = ((const bh_context *)context)->history;
    bh_runtime_push(L, "policy", "check_plan");
    lua_pushvalue(L, -2);
    BH_PUSH_COLUMN(L, bh_column_retain(&history->latest[BH_LOSS_CHANNEL]->column));
    lua_call(L, 2, 0);

    bh_draft *draft = bh_test_plan(L, -1);
    *(bh_draft *)answer = *draft;
    *draft = (bh_draft){0};
}

static bh_status plan(const bh_run *run, const bh_context *context, bh_proposal *proposal,
                      bh_error *error) {
    const bh_question question = {bh_push_context, context, take_plan, &proposal->draft};
    return bh_lua_decide(run, question, &proposal->remains, error);
}

const bh_runner bh_lua_runner = {
    .kind = {.hook = "plan", .builtins = bh_embedded_policies, .check = bh_lua_check},
    .plan = plan,
};
