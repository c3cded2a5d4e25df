#include "lua/runner.h"

#include "lua/context.h"
#include "lua/decide.h"
#include "lua/embedded.h"
#include "lua/plan.h"
#include "lua/runtime.h"
#include "lua/values.h"

typedef struct taken {
    bh_draft *draft;
    int weighing_line;
} taken;

static void take_plan(lua_State *L, const void *context, void *answer) {
    const bh_history *history = ((const bh_context *)context)->history;
    bh_runtime_push(L, "policy", "check_plan");
    lua_pushvalue(L, -2);
    BH_PUSH_COLUMN(L, bh_column_retain(&history->latest[BH_LOSS_CHANNEL]->column));
    lua_call(L, 2, 0);

    taken *result = answer;
    bh_draft *draft = bh_test_plan(L, -1);
    *result->draft = *draft;
    result->weighing_line = bh_plan_weighing_line(L, -1);
    *draft = (bh_draft){0};
}

static bh_status plan(const bh_run *run, const bh_context *context, bh_proposal *proposal,
                      bh_error *error) {
    taken result = {.draft = &proposal->draft};
    const bh_question question = {bh_push_context, context, take_plan, &result};
    const bh_status status = bh_lua_decide(run, question, &proposal->remains, error);
    proposal->remains.line = result.weighing_line; /* the weights are all that is left to check */
    return status;
}

const bh_runner bh_lua_runner = {
    .kind = {.hook = "plan", .builtins = bh_embedded_policies, .check = bh_lua_check},
    .plan = plan,
};
