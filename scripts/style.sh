#!/usr/bin/env bash
# Usage: style.sh format         rewrites the C and Python sources in the project's style
#        style.sh check BUILD    runs every linter; BUILD holds compile_commands.json
set -euo pipefail
cd "$(dirname "$0")/.."

# Usage: for_sources PATTERN COMMAND...
# Runs the command on the files whose path matches, outside hidden folders and build folders.
for_sources() {
    find . -type d \( -name '.?*' -o -exec test -e '{}/CMakeCache.txt' \; \) -prune \
        -o -type f -regextype posix-extended -regex "$1" -print0 |
        sort -z | xargs -0 --no-run-if-empty "${@:2}"
}

c_family='.*\.(c|h|cpp|cu|cuh)'
python_outside_tests='\./(bench|examples|python|scripts)/.*\.py'

format() {
    for_sources "$c_family" clang-format -i
    .venv/bin/ruff check --quiet --select I --fix
    .venv/bin/ruff format --quiet
}

failed=()

# Usage: lint NAME COMMAND...
# Goes on after a failure, so that one run shows everything.
lint() {
    echo "== $1"
    "${@:2}" || failed+=("$1")
}

# clang-tidy counts the warnings that it hid in system headers, even when told to be quiet.
tidy() {
    local unbuilt='^$'
    grep -q BH_HAVE_CUDA "$1/compile_commands.json" || unbuilt='^\./(gpu/cuda|(tests|bench)/gpu)/'
    grep -q nccl_stand_in "$1/compile_commands.json" || unbuilt+='|^\./tests/nccl/'
    for_sources '.*\.c' printf '%s\0' | grep -zvE "$unbuilt" |
        xargs -0 -n 1 -P "$(nproc)" clang-tidy --quiet -p "$1" 2>&1 |
        sed -E '/^[0-9]+ warnings? generated\.$/d'
}

check() {
    lint clang-format for_sources "$c_family" clang-format --dry-run --Werror
    lint clang-tidy tidy "$1"
    lint luacheck for_sources '.*\.lua' luacheck --quiet
    # Only Debian's own Node.js looks for its modules there.
    NODE_PATH=/usr/share/nodejs lint eslint for_sources '\./cli/.*\.js' eslint --format unix
    lint "ruff check" .venv/bin/ruff check --quiet
    lint "ruff format" .venv/bin/ruff format --quiet --check
    lint mypy for_sources "$python_outside_tests" .venv/bin/mypy
    if ((${#failed[@]})); then
        printf 'Failed: %s\n' "${failed[@]}" >&2
        exit 1
    fi
}

"$@"
