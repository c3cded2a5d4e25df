#include "lua/json.h"

#include <string.h>

int luaopen_cjson(lua_State *L);

/* lua-cjson passes its allocator no context, so this is the only way to get one there. */
static _Thread_local lua_State *current;

lua_State *bh_json_use(lua_State *L) {
    lua_State *before = current;
    current = L;
    return before;
}

/* A block is kept alive by registry[address], and whatever is left goes with the interpreter. */
void *bh_json_resize(void *block, size_t size) {
    lua_State *L = current;
    if (!L) /* it is closing */
        return NULL;
    lua_checkstack(L, 3);
    void *fresh = NULL;
    if (size > 0) {
        fresh = lua_newuserdata(L, size);
        lua_pushlightuserdata(L, fresh);
        lua_insert(L, -2);
        lua_rawset(L, LUA_REGISTRYINDEX);
    }
    if (block && fresh) {
        lua_pushlightuserdata(L, block);
        lua_rawget(L, LUA_REGISTRYINDEX);
        const size_t old_size = lua_objlen(L, -1);
        memcpy(fresh, block, old_size < size ? old_size : size);
        lua_pop(L, 1);
    }
    if (block) {
        lua_pushlightuserdata(L, block);
        lua_pushnil(L);
        lua_rawset(L, LUA_REGISTRYINDEX);
    }
    return fresh;
}

int bh_json_open(lua_State *L) {
    return luaopen_cjson(L);
}
