#!/usr/bin/env bash
# Usage: provide.sh NAME DESTINATION [NAME DESTINATION]...
#
# Builds each dependency by its recipe, NAME.sh. A recipe sets `package` (one that Debian builds
# from these sources), `repository` and `commit`, and defines `build OUT`, which runs in a throw-away
# copy of the sources. A destination appears whole or not at all. The caller,
# cmake/dependencies.cmake, holds the cache's lock.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# shellcheck source=scripts/deps/fetch.sh
source "$here/fetch.sh"

# The cache is shared between builds, so one build's settings must not reach it.
unset CFLAGS CPPFLAGS LDFLAGS PREFIX MFLAGS MAKELEVEL
MAKEFLAGS=-j$(nproc)
export MAKEFLAGS

# Usage: edit FILE SED_SCRIPT. For the recipes; fails unless that changes the file.
edit() {
    sed -i.before "$2" "$1"
    if cmp -s "$1.before" "$1"; then
        echo "This version of $name cannot be patched: '$2' changes nothing in $1" >&2
        return 1
    fi
}

provide() (
    name=$1 destination=$2
    # shellcheck source=/dev/null
    source "$here/$name.sh"

    fetch "$name" "$work/$name"
    cd "$work/$name"
    build "$work/$name.out"

    # The first move may cross file systems; the second is atomic.
    rm -rf "$destination.partial"
    mv "$work/$name.out" "$destination.partial"
    mv -T "$destination.partial" "$destination"
)

while (($#)); do
    provide "$1" "$2"
    shift 2
done
