/* Running a script of any kind. A kind brings its own `ctx`, and takes its own answer. */
#ifndef BH_LUA_DECIDE_H
#define BH_LUA_DECIDE_H

#include "lua/sandbox.h"

typedef struct bh_question {
    void (*push_context)(lua_State *L, const void *context);
    const void *context;

    /* Checks the value on top, which the hook returned, and moves it into `answer`. What it raises
     * is blamed on the hook's line. */
    void (*take_answer)(lua_State *L, const void *context, void *answer);
    void *answer;
} bh_question;

/* Calls the script's hook. The caller frees the answer and the output, even after a failure. */
bh_status bh_lua_decide(const bh_script_call *call, bh_question question, bh_script_output *output,
                        bh_error *error);

/* Set a field of the table on top. */
void bh_set_number(lua_State *L, const char *name, double number);
void bh_set_column(lua_State *L, const char *name, bh_column *column);
void bh_set_mask(lua_State *L, const char *name, bh_mask *mask);

/* Turns the table of fields on top into a `ctx`. That adds the state, the methods that every kind
 * has (column, mask, log, random and share), and its own methods and lazy fields, or NULL. */
void bh_finish_context(lua_State *L, const luaL_Reg *methods, const luaL_Reg *lazy_fields);

/* The question's context, for those methods. */
const void *bh_context_of(lua_State *L);

#endif
