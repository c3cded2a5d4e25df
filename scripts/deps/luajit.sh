# shellcheck shell=bash disable=SC2034
repository=https://github.com/LuaJIT/LuaJIT.git
commit=1ee778a4e37122d8ca7d5733c590a47dafd6b15c # v2.1 is a rolling release, without tags

build() {
    local out=$1
    local features=(
        -DLUAJIT_ENABLE_CHECKHOOK # compiled loops poll for hooks, so a time limit can stop them
        -DLUAJIT_ENABLE_GC64      # allows a custom allocator; the default only since 2019
    )
    # Newer versions export their API whatever the compiler's default.
    sed -i 's/__attribute__((visibility("default")))//' src/luaconf.h
    # With hook checks, older versions (Debian 12's) compile the special bytecode of a loop over
    # pairs or next into an endless one. This has the parser emit an ordinary iterator call.
    sed -i 's/predict_next(ls, fs, exprpc)/0/' src/lj_parse.c
    # When memory runs out in compiled code, older versions raise the error from the frame that the
    # interpreter was last in, which is gone by then. This has them use the compiled code's frame.
    sed -i '/lj_vm_unwind_c(L->cframe, LUA_ERRMEM);/a\
  if (tvref(G(L)->jit_base)) L->base = tvref(G(L)->jit_base);' src/lj_err.c
    make -C src libluajit.a BUILDMODE=static CC="${CC:-cc}" CCDEBUG= XCFLAGS="${features[*]}" \
        TARGET_CFLAGS="-fPIC -fvisibility=hidden -ffp-contract=off"

    # The ^ of a script must give the same bits on every machine: see engine/column/elementary.h.
    objcopy --redefine-sym pow=bh_pow src/libluajit.a

    install -D -m 644 -t "$out/lib" src/libluajit.a
    install -D -m 644 -t "$out/include" src/{lua,luaconf,lauxlib,lualib,luajit}.h
}
