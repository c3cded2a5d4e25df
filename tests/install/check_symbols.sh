#!/usr/bin/env bash
# Usage: check_symbols.sh HEADER_FOLDER SHARED_LIBRARY STATIC_LIBRARY
#
# Each library must define exactly the functions that the public headers declare. Anything more
# could clash with a host's own Lua or jemalloc.
set -euo pipefail
headers=$1 shared=$2 static=$3

# After preprocessing, BH_API is the visibility attribute; the next name before a "(" is the one.
declared=$(
    find "$headers" -name '*.h' -printf '#include "%P"\n' |
        "${CC:-cc}" -E -P -I "$headers" -x c - | tr '\n' ' ' |
        grep -oP 'visibility\("default"\)\)\)[^(;]*?\K\w+(?=\()' | sort -u
)

# Usage: compare LIBRARY NM_OPTION
compare() {
    local defined
    defined=$(nm --defined-only "$2" "$1" | awk 'NF == 3 { print $3 }' | sort -u)
    diff -u --label declared --label "$1" <(echo "$declared") <(echo "$defined")
}

compare "$shared" --dynamic
compare "$static" --extern-only
