
#include "lua/plan.h"

#include "column/column.h"
#include "column/formula.h"
#include "lua/runtime.h"
#include "lua/values.h"

#define PLAN "plan"

/* A plan proves invalid only after the script has returned, so it remembers whom to blame. */
typedef struct plan_value {
    bh_draft draft;
    int choosing_line; /* where it was made, or last had members to lose */
    int weighing_line; /* of the last weigh(); 0 for none */
} plan_value;

static int current_line(lua_State *L) {
    bh_sandbox_note_line(L);
    return bh_sandbox_of(L)->line;
}

void bh_push_plan(lua_State *L, bh_mask *members) {
    plan_value *plan = bh_push_value(L, PLAN, sizeof *plan);
    plan->draft.members = bh_mask_retain(members);
    plan->choosing_line = current_line(L);
}

int bh_plan_weighing_line(lua_State *L, int index) {
    const plan_value *plan = lua_touserdata(L, index);
    return plan->weighing_line ? plan->weighing_line : plan->choosing_line;
}

static int native_choosing_line(lua_State *L) {
    lua_pushinteger(L, ((const plan_value *)lua_touserdata(L, 1))->choosing_line);
    return 1;
}

bh_draft *bh_test_plan(lua_State *L, int index) {
    return luaL_testudata(L, index, PLAN);
}

static bh_draft *receiver(lua_State *L) {
    bh_draft *draft = bh_test_plan(L, 1);
    if (!draft)
        bh_raise_receiver(L, PLAN);
    bh_sandbox_tidy(L);
    return draft;
}

static bh_draft *shrinking_receiver(lua_State *L) {
    bh_draft *draft = receiver(L);
    if (draft->members->count > 0)
        ((plan_value *)draft)->choosing_line = current_line(L);
    return draft;
}

static int return_receiver(lua_State *L, bool done) {
    bh_need_done(L, done);
    lua_settop(L, 1);
    return 1;
}

static int plan_thin(lua_State *L) {
    bh_draft *draft = shrinking_receiver(L);
    bh_mask *mask = bh_check_mask(L, 2);
    bh_column *chances = bh_test_column(L, 3);
    if (!chances) {
        const double keep = bh_check_fraction(L, 3);
        return return_receiver(L, bh_draft_thin(draft, mask, keep, bh_next_key(L)));
    }
    bh_mask *pool = BH_PUSH_MASK(L, bh_mask_both(mask, draft->members));
    const bh_column *used = BH_PUSH_COLUMN(L, bh_column_where(pool, chances, NULL));
    const bh_summary range = bh_column_summarize(used);
    if (range.min < 0 || range.max > 1)
        bh_raise(L, "thin() needs chances from 0 to 1, but these go from %g to %g (try clamp)",
                 range.min, range.max);
    return return_receiver(L, bh_draft_thin_by(draft, pool, chances, bh_next_key(L)));
}

static int plan_weigh(lua_State *L) {
    bh_draft *draft = receiver(L);
    ((plan_value *)draft)->weighing_line = current_line(L);
    bh_draft_weigh(draft, bh_check_operand(L, 2));
    return return_receiver(L, true);
}

static int plan_order(lua_State *L) {
    bh_draft *draft = receiver(L);
    if (lua_type(L, 3) != LUA_TNUMBER) /* kmeans() gives a number after its column */
        bh_refuse_argument(L, 3, "order(-column) puts the highest first");
    bh_draft_order(draft, bh_check_operand(L, 2));
    return return_receiver(L, true);
}

static int plan_limit(lua_State *L) {
    bh_draft *draft = shrinking_receiver(L);
    const size_t count = bh_check_count(L, 2);
    return return_receiver(L, bh_draft_limit(draft, count, bh_next_key(L)));
}

static int plan_at_least(lua_State *L) {
    bh_draft *draft = receiver(L);
    const size_t count = bh_check_count(L, 2);
    return return_receiver(L, bh_draft_fill(draft, count, bh_next_key(L)));
}

static int plan_count(lua_State *L) {
    lua_pushnumber(L, (double)receiver(L)->members->count);
    return 1;
}

static int plan_members(lua_State *L) {
    const bh_draft *draft = receiver(L);
    BH_PUSH_MASK(L, bh_mask_retain(draft->members));
    return 1;
}

static int plan_weights(lua_State *L) {
    const bh_draft *draft = receiver(L);
    bh_column *everyone = BH_PUSH_COLUMN(L, bh_draft_weights(draft));
    BH_PUSH_COLUMN(L, bh_column_where(draft->members, everyone, NULL));
    return 1;
}

static int release_plan(lua_State *L) {
    bh_draft_clear(lua_touserdata(L, 1));
    return 0;
}

void bh_plan_open(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"thin", plan_thin},       {"weigh", plan_weigh},       {"order", plan_order},
        {"limit", plan_limit},     {"at_least", plan_at_least}, {"count", plan_count},
        {"members", plan_members}, {"weights", plan_weights},   {NULL, NULL},
    };
    bh_runtime_extend(L, (const luaL_Reg[]){{"choosing_line", native_choosing_line}, {NULL, NULL}});
    bh_define_type(L, PLAN, methods, (const luaL_Reg[]){{"__gc", release_plan}, {NULL, NULL}});
    lua_pop(L, 1);
}
