/* The `ctx` of policy.weights, and its answer. docs/batches.md describes them. */
#include "column/stored.h"
#include "lua/decide.h"
#include "lua/runtime.h"
#include "lua/values.h"
#include "mix/mixer.h"

static const bh_domain *domain_of(lua_State *L) {
    return bh_sandbox_of(L)->call->domain;
}

/* ---- The ctx --------------------------------------------------------------------------------- */

typedef enum measure {
    WEIGHT,
    CHANCE,
    LOSS,
    OBSERVED,
    TAKEN,
    LENGTH,
    MEASURES
} measure;

static double measure_of(const bh_source_set *set, const bh_source *source, measure which) {
    switch (which) {
    case WEIGHT:
        return source->given_weight;
    case CHANCE:
        return bh_source_set_chance(set, source);
    case LOSS:
        return bh_losses_mean(source->pooled, source->loss);
    case OBSERVED:
        return (double)source->pooled.count;
    case TAKEN:
        return (double)source->taken;
    default:
        return source->length == BH_UNKNOWN_LENGTH ? NAN : (double)source->length;
    }
}

static bh_column *new_column(const bh_domain *domain, const bh_source_set *set, measure which) {
    bh_stored *stored = bh_stored_new(domain, BH_STORAGE_F64);
    if (!stored)
        return NULL;
    for (size_t i = 0; i < set->count; i++)
        ((double *)stored->values)[i] = measure_of(set, &set->sources[i], which);
    return &stored->column;
}

static bh_mask *new_active(const bh_domain *domain, const bh_source_set *set) {
    bh_mask *mask = bh_mask_none(domain);
    if (!mask)
        return NULL;
    for (size_t i = 0; i < set->count; i++)
        if (bh_source_active(&set->sources[i]))
            bh_mask_add(mask, i);
    bh_mask_seal(mask);
    return mask;
}

static void push_names(lua_State *L, const bh_source_set *set) {
    lua_newtable(L);
    for (size_t i = 0; i < set->count; i++) {
        lua_pushstring(L, set->sources[i].name);
        lua_rawseti(L, -2, (int)i);
    }
}

static void push_ids(lua_State *L, const bh_source_set *set) {
    lua_newtable(L);
    for (size_t i = 0; i < set->count; i++)
        bh_set_number(L, set->sources[i].name, (double)i);
}

static void push_context(lua_State *L, const void *subject) {
    static const char *const names[MEASURES] = {"weight",   "chance", "loss",
                                                "observed", "taken",  "length"};
    const bh_source_set *set = subject;
    lua_newtable(L);
    bh_set_number(L, "step", (double)set->step);
    bh_set_number(L, "progress", bh_source_set_progress(set));
    bh_set_number(L, "sources", (double)set->count);
    for (measure which = 0; which < MEASURES; which++) {
        BH_PUSH_COLUMN(L, new_column(domain_of(L), set, which));
        lua_setfield(L, -2, names[which]);
    }
    BH_PUSH_MASK(L, new_active(domain_of(L), set));
    lua_setfield(L, -2, "active");
    push_names(L, set);
    lua_setfield(L, -2, "names");
    push_ids(L, set);
    lua_setfield(L, -2, "ids");
    bh_finish_context(L, NULL, NULL);
}

/* ---- The answer ------------------------------------------------------------------------------ */

static void take_weights(lua_State *L, const void *context, void *answer) {
    const bh_source_set *set = context;
    bh_runtime_push(L, "mix", "to_column");
    lua_pushvalue(L, -2);
    push_ids(L, set);
    lua_call(L, 2, 1);
    const bh_column *column = bh_check_column(L, lua_gettop(L));

    double *weights = answer;
    const bh_source *first_active = NULL;
    bool any_weight = false;
    BH_BLOCK_BUFFER(block);
    for (size_t i = 0; i < set->count; i++) {
        const bh_source *source = &set->sources[i];
        if (i % BH_BLOCK == 0)
            bh_column_read(column, i / BH_BLOCK, block);
        weights[i] = bh_source_active(source) ? block[i % BH_BLOCK] : 0;
        if (bh_weight_fault(weights[i]))
            bh_raise(L, "the weight of source '%s' %s", source->name,
                     isnan(weights[i]) ? "is missing or NaN" : bh_weight_fault(weights[i]));
        if (!first_active && bh_source_active(source))
            first_active = source;
        any_weight |= weights[i] > 0;
    }
    if (first_active && !any_weight)
        bh_raise(L, "the weight of source '%s' is 0, as are all: none could be drawn",
                 first_active->name);
}

bh_status bh_script_weigh(const bh_script_call *call, const bh_source_set *set, double *weights,
                          bh_script_output *output, bh_error *error) {
    return bh_lua_decide(call, (bh_question){push_context, set, take_weights, weights}, output,
                         error);
}
