#include "lua/runtime.h"

#include <lualib.h>
#include <string.h>

#include "base/hash.h"
#include "base/nearest.h"
#include "column/elementary.h"
#include "lua/embedded.h"
#include "lua/json.h"
#include "lua/values.h"

/* ---- Keys ------------------------------------------------------------------------------------ */

/* Branches of a run's keys. Plans rest on these numbers. */
enum {
    PRIMITIVE_DRAWS = 0,
    MATH_RANDOM = 1,
    NAMED_DRAWS = 2
};

bh_key bh_next_key(lua_State *L) {
    bh_sandbox *box = bh_sandbox_of(L);
    return bh_key_branch(bh_key_branch(box->call->fresh_key, PRIMITIVE_DRAWS), box->draws++);
}

bh_key bh_named_or_next_key(lua_State *L, int name) {
    if (lua_isnoneornil(L, name))
        return bh_next_key(L);
    if (lua_type(L, name) != LUA_TSTRING)
        bh_raise_argument(L, name, "a name for a draw that is fixed for the run");
    size_t size = 0;
    const char *text = lua_tolstring(L, name, &size);
    return bh_key_branch(bh_key_branch(bh_sandbox_of(L)->call->lasting_key, NAMED_DRAWS),
                         bh_hash(0, text, size));
}

static void start_stream(bh_sandbox *box, bh_key key) {
    box->stream = bh_key_branch(key, MATH_RANDOM);
    box->stream_used = 0;
}

static double next_random(bh_sandbox *box) {
    return bh_random_unit(box->stream, box->stream_used++);
}

/* ---- The module "native" --------------------------------------------------------------------- */

/* What the runtime calls through the FFI, so that it compiles into a script's loops. */
typedef struct fast_calls {
    double (*random)(bh_sandbox *box);
    double (*exp)(double x);
    double (*log)(double x);
    double (*pow)(double base, double exponent);
    bh_sandbox *box;
} fast_calls;

static int native_fast_calls(lua_State *L) {
    fast_calls *calls = lua_newuserdata(L, sizeof *calls);
    *calls = (fast_calls){next_random, bh_exp, bh_log, bh_pow, bh_sandbox_of(L)};
    return 1;
}

static int native_reseed(lua_State *L) {
    start_stream(bh_sandbox_of(L), bh_named_or_next_key(L, 1));
    return 0;
}

/* Sets the line for errors from outside the script's own frames. */
static int native_blame_line(lua_State *L) {
    bh_sandbox_of(L)->line = (int)lua_tointeger(L, 1);
    return 0;
}

static int native_note_line(lua_State *L) {
    bh_sandbox_note_line(L);
    return 0;
}

/* About 16 levels of string.gsub, whose frame is the largest. */
enum {
    MAX_C_STACK = 160 << 10
};

static int native_check_stack(lua_State *L) {
    if (bh_sandbox_of(L)->stack_base - (uintptr_t)__builtin_frame_address(0) > MAX_C_STACK)
        bh_raise(L, "stack overflow");
    return 0;
}

static int native_warn(lua_State *L) {
    const bh_sandbox *box = bh_sandbox_of(L);
    const char *text = luaL_checkstring(L, 1);
    bh_sandbox_note_line(L);
    if (box->call->warn)
        box->call->warn(box->call->user,
                        lua_pushfstring(L, "%s:%d: %s", box->call->script->name, box->line, text));
    return 0;
}

/* nearest(name, candidates) gives the best of a list of strings, or nil. */
static int native_nearest(lua_State *L) {
    bh_nearest nearest = {.typed = luaL_checkstring(L, 1)};
    for (int i = 1; i <= (int)lua_objlen(L, 2); i++) {
        lua_rawgeti(L, 2, i);
        if (lua_type(L, -1) == LUA_TSTRING)
            bh_nearest_offer(&nearest, lua_tostring(L, -1));
        lua_pop(L, 1);
    }
    lua_pushstring(L, nearest.best);
    return 1;
}

static const luaL_Reg native_functions[] = {
    {"fast_calls", native_fast_calls},   {"reseed", native_reseed},
    {"blame_line", native_blame_line},   {"note_line", native_note_line},
    {"check_stack", native_check_stack}, {"warn", native_warn},
    {"nearest", native_nearest},         {NULL, NULL},
};

/* ---- Modules --------------------------------------------------------------------------------- */

#define MODULES "billhook.modules"

static void load_module(lua_State *L, const bh_embedded_file *file) {
    if (luaL_loadbuffer(L, file->text, file->size, "=" BH_RUNTIME_CHUNK) != 0)
        lua_error(L);
}

static void push_module(lua_State *L, const char *name) {
    bh_embedded_file **compiled = bh_sandbox_of(L)->call->runtime;
    const bh_embedded_file *files = compiled && *compiled ? *compiled : bh_embedded_runtime;
    lua_getfield(L, LUA_REGISTRYINDEX, MODULES);
    lua_getfield(L, -1, name);
    for (const bh_embedded_file *file = files; file->name && lua_isnil(L, -1); file++)
        if (strcmp(file->name, name) == 0) {
            lua_pop(L, 1);
            load_module(L, file);
            lua_call(L, 0, 1);
            lua_pushvalue(L, -1);
            lua_setfield(L, -3, name);
        }
    lua_remove(L, -2);
}

static int require(lua_State *L) {
    push_module(L, luaL_checkstring(L, 1));
    return 1;
}

void bh_runtime_push(lua_State *L, const char *module, const char *field) {
    push_module(L, module);
    lua_getfield(L, -1, field);
    lua_remove(L, -2);
}

void bh_runtime_extend(lua_State *L, const luaL_Reg *functions) {
    push_module(L, "native");
    luaL_setfuncs(L, functions, 0);
    lua_pop(L, 1);
}

bh_embedded_file *bh_runtime_compile(lua_State *L) {
    size_t count = 0;
    size_t size = sizeof(bh_embedded_file);
    for (; bh_embedded_runtime[count].name; count++) {
        bh_runtime_push(L, "string", "dump");
        load_module(L, &bh_embedded_runtime[count]);
        lua_call(L, 1, 1);
        size += sizeof(bh_embedded_file) + lua_objlen(L, -1);
    }
    bh_embedded_file *files =
        bh_need(L, bh_alloc_zeroed(bh_sandbox_of(L)->call->domain->heap, size));
    for (char *next = (char *)(files + count + 1); count-- > 0; next += size) {
        const char *code = lua_tolstring(L, -1, &size);
        files[count] =
            (bh_embedded_file){bh_embedded_runtime[count].name, memcpy(next, code, size), size};
        lua_pop(L, 1);
    }
    return files;
}

static int open_native(lua_State *L) {
    luaL_newlib(L, native_functions);
    lua_pushnumber(L, (double)bh_sandbox_of(L)->call->domain->length);
    lua_setfield(L, -2, "samples");
    return 1;
}

/* These are for the runtime. runtime/environment.lua chooses what a script gets to see. */
static void open_libraries(lua_State *L) {
    static const luaL_Reg libraries[] = {
        {"", luaopen_base},      {"table", luaopen_table}, {"string", luaopen_string},
        {"math", luaopen_math},  {"bit", luaopen_bit},     {"debug", luaopen_debug},
        {"jit", luaopen_jit},    {"ffi", luaopen_ffi},     {"cjson", bh_json_open},
        {"native", open_native},
    };
    lua_newtable(L);
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        /* No hook runs between these, and the reserve is enough for only one of them. */
        bh_need_done(L, bh_sandbox_of(L)->halt == BH_RUNNING);
        lua_pushcfunction(L, libraries[i].func);
        lua_pushstring(L, libraries[i].name);
        lua_call(L, 1, 1);
        lua_setfield(L, -2, libraries[i].name);
    }
    lua_setfield(L, LUA_REGISTRYINDEX, MODULES);
    lua_register(L, "require", require);
}

void bh_runtime_load(lua_State *L) {
    bh_sandbox *box = bh_sandbox_of(L);
    const bh_script *script = box->call->script;
    open_libraries(L);
    bh_values_open(L);

    /* The top of a script runs before every plan, and should come out the same each time. */
    start_stream(box, box->call->lasting_key);
    bh_runtime_push(L, "policy", "load");
    lua_pushlstring(L, script->text, script->size);
    lua_pushliteral(L, "=" BH_CHUNK);
    lua_pushstring(L, box->call->hook);
    lua_call(L, 3, 1);
    start_stream(box, box->call->fresh_key);

    box->line = 0;
    box->blame = BH_ERROR_ARGUMENT;
    lua_getfield(L, -1, "configure");
    lua_pushvalue(L, -2);
    lua_pushstring(L, script->params);
    lua_call(L, 2, 0);
    box->blame = BH_ERROR_POLICY;
}
