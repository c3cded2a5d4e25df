# shellcheck shell=bash disable=SC2034
package=libxxhash0
repository=https://github.com/Cyan4973/xxHash.git
commit=bbb27a5efb85b92a0486cf361a8635715a53f6ba # 0.8.2

build() {
    local out=$1
    install -D -m 644 -t "$out/include" xxhash.h
}
