# shellcheck shell=bash disable=SC2034
repository=https://github.com/jemalloc/jemalloc.git
commit=54eaed1d8b56b1aa528be3bdd1877e59c56fa90c # 5.3.0

build() {
    local out=$1
    local options=(
        --with-jemalloc-prefix=bh_je_ # the host's malloc stays the host's
        --without-export
        --disable-cxx
        --disable-initial-exec-tls              # or the library could not be loaded with dlopen
        --with-malloc-conf=oversize_threshold:0 # reuse freed columns, do not purge them at once
    )
    # A git checkout lacks the configure script of a release.
    [[ -f configure ]] || autoconf
    EXTRA_CFLAGS="-g0 -fvisibility=hidden" ./configure "${options[@]}"
    make lib/libjemalloc_pic.a

    install -D -m 644 lib/libjemalloc_pic.a "$out/lib/libjemalloc.a"
    install -D -m 644 -t "$out/include/jemalloc" include/jemalloc/jemalloc.h
}
