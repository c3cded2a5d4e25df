# shellcheck shell=bash disable=SC2034
package=lua-cjson
repository=https://github.com/mpx/lua-cjson.git
commit=4bc5e917c8cd5fc2f6b217512ef530007529322f # 2.1.0

# Only the sources are kept: CMake compiles them against the engine's allocator.
build() {
    local out=$1
    # Its private copy of this Lua 5.2 function clashes with the one that LuaJIT 2.1 declares.
    edit lua_cjson.c 's/luaL_setfuncs/cjson_setfuncs/g'
    # It was written for the meaning that "extern inline" had before C99.
    edit fpconv.h 's/^extern inline /extern /'
    # Every new interpreter writes this global, and pruners may run on several threads.
    edit fpconv.c 's/^static char locale_decimal_point/static _Thread_local char locale_decimal_point/'

    install -D -m 644 -t "$out/src" lua_cjson.c strbuf.[ch] fpconv.[ch]
}
