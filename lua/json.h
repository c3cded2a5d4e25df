/* lua-cjson's memory, as userdata of the interpreter that is calling it. */
#ifndef BH_LUA_JSON_H
#define BH_LUA_JSON_H

#include <lua.h>

/* Makes L the interpreter that lua-cjson allocates from on this thread. Returns the one before. */
lua_State *bh_json_use(lua_State *L);

/* realloc, where a size of 0 frees. It raises a Lua error in place of returning NULL. */
void *bh_json_resize(void *block, size_t size);

/* Pushes the cjson module. */
int bh_json_open(lua_State *L);

#endif
