/* The trusted Lua code in runtime/, and the C functions that it finds in the module "native". */
#ifndef BH_LUA_RUNTIME_H
#define BH_LUA_RUNTIME_H

#include "lua/sandbox.h"

/* Opens the libraries and the types, loads the script and checks its parameters. Leaves the object
 * of runtime/policy.lua on the stack. */
void bh_runtime_load(lua_State *L);

/* The runtime's modules as bytecode, in one bh_alloc block. It must be loaded. */
bh_embedded_file *bh_runtime_compile(lua_State *L);

/* Pushes a field of one of the runtime's modules. */
void bh_runtime_push(lua_State *L, const char *module, const char *field);

/* Adds functions to the module "native". */
void bh_runtime_extend(lua_State *L, const luaL_Reg *functions);

/* The key for a script's next random choice. If the argument at `name` is a string, it is instead
 * that name's key, which is the same throughout the run. */
bh_key bh_next_key(lua_State *L);
bh_key bh_named_or_next_key(lua_State *L, int name);

#endif
