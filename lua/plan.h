/* A script's plan: a draft as a Lua value. Its methods change it and return it. */
#ifndef BH_LUA_PLAN_H
#define BH_LUA_PLAN_H

#include "lua/sandbox.h"
#include "prune/draft.h"

/* Registers the type. */
void bh_plan_open(lua_State *L);

/* Pushes a plan of a mask's members, at weight 1. */
void bh_push_plan(lua_State *L, bh_mask *members);

/* The value's draft, or NULL if it is no plan. */
bh_draft *bh_test_plan(lua_State *L, int index);

/* The script's line to point at if this plan's weights prove invalid. */
int bh_plan_weighing_line(lua_State *L, int index);

#endif
