#include "lua/arguments.h"

#include "lua/runtime.h"

void bh_set_methods(lua_State *L, const luaL_Reg *methods) {
    for (; methods->name; methods++) {
        lua_pushstring(L, methods->name);
        lua_pushcclosure(L, methods->func, 1);
        lua_setfield(L, -2, methods->name);
    }
}

static const char *method_name(lua_State *L) {
    return lua_tostring(L, lua_upvalueindex(1));
}

static const char *describe(lua_State *L, int index) {
    if (lua_isnoneornil(L, index))
        return "nil";
    if (lua_type(L, index) == LUA_TNUMBER) {
        bh_runtime_push(L, "fail", "show");
        lua_pushvalue(L, index);
        lua_call(L, 1, 1);
        return lua_tostring(L, -1);
    }
    if (lua_isuserdata(L, index) && luaL_getmetafield(L, index, "__metatable"))
        return lua_pushfstring(L, "a %s", lua_tostring(L, -1));
    return lua_pushfstring(L, "a %s", luaL_typename(L, index));
}

_Noreturn void bh_raise_argument(lua_State *L, int index, const char *expected) {
    const char *name = method_name(L);
    if (name[0] == '_')
        bh_raise(L, "arithmetic needs %s, not %s", expected, describe(L, index));
    /* In a.lt(b), b has taken the receiver's place. */
    if (index == 2 && lua_gettop(L) == 1 && lua_isuserdata(L, 1) &&
        luaL_getmetafield(L, 1, "__metatable"))
        bh_raise(L, "%s() needs %s, not nil (if it has one, write a colon, not a dot: %s:%s(...))",
                 name, expected, lua_tostring(L, -1), name);
    bh_raise(L, "%s() needs %s, not %s", name, expected, describe(L, index));
}

_Noreturn void bh_raise_receiver(lua_State *L, const char *type) {
    const char *name = method_name(L);
    bh_raise(L, "call %s with a colon, not a dot: %s:%s(...)", name, type, name);
}

void bh_refuse_argument(lua_State *L, int index, const char *advice) {
    if (!lua_isnoneornil(L, index))
        bh_raise(L, "%s() has an argument too many: %s", method_name(L), advice);
}

void bh_require_narrow(lua_State *L) {
    const bh_domain *domain = bh_sandbox_of(L)->call->domain;
    if (!bh_domain_is_narrow(domain))
        bh_raise(L, "%s() takes at most 2^32 - 1 values, and there are %zu", method_name(L),
                 domain->length);
}

double bh_check_fraction(lua_State *L, int index) {
    const double value = lua_tonumber(L, index);
    if (lua_type(L, index) != LUA_TNUMBER || !(value >= 0 && value <= 1))
        bh_raise_argument(L, index, "a number from 0 to 1");
    return value;
}

size_t bh_check_count(lua_State *L, int index) {
    const double value = lua_tonumber(L, index);
    if (lua_type(L, index) != LUA_TNUMBER || !(value >= 0) || value != floor(value))
        bh_raise_argument(L, index, "a whole number from 0 (ctx:share gives one)");
    const size_t samples = bh_sandbox_of(L)->call->domain->length;
    return value < (double)samples ? (size_t)value : samples;
}
