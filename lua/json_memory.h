/* Compiled in ahead of lua-cjson's sources. Left alone, it would allocate past the engine's seam,
 * exit when memory runs out, and leak when a Lua error passes through it. */
#ifndef BH_LUA_JSON_MEMORY_H
#define BH_LUA_JSON_MEMORY_H

#include <stdlib.h>

#include "lua/json.h"

#define malloc(size) bh_json_resize(NULL, size)
#define realloc bh_json_resize
#define free(block) bh_json_resize(block, 0)

#endif
