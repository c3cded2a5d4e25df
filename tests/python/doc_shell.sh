# shellcheck shell=bash
# Read before each shell block of the docs. A test may not install, download or train for long, so
# these commands are checked as far as they can be, and not run. $CHECKOUT is the repository.
set -euo pipefail

refuse() {
    echo "$*" >&2
    exit 1
}

# A dry run shows that the targets exist. make takes any variable, so those are looked up.
make() {
    local word
    for word; do
        [[ $word != *=* ]] ||
            grep -rqE '\$[({]?'"${word%%=*}\b" "$CHECKOUT"/{Makefile,scripts} ||
            refuse "nothing reads the variable ${word%%=*}"
    done
    MAKEFLAGS='' command make --dry-run -C "$CHECKOUT" "$@" >/dev/null
}

pip() {
    local extra
    [[ $* =~ \[(.*)\] ]] || return 0
    for extra in ${BASH_REMATCH[1]//,/ }; do
        grep -q "^$extra = \[" "$CHECKOUT/pyproject.toml" || refuse "there is no extra $extra"
    done
}

# The examples and benchmarks must exist, and have the flags. Any other Python is run.
python() {
    local word
    [[ $* != "-m pip"* ]] || refuse "write pip, not python -m pip"
    if [[ $1 != examples/* && $1 != bench/* ]]; then
        "$PYTHON" "$@"
        return
    fi
    [[ -f $CHECKOUT/$1 ]] || refuse "there is no $1"
    for word; do
        [[ $word != --* ]] || grep -qF "\"${word%%=*}\"" "$CHECKOUT/$1" || refuse "$1 has no $word"
    done
}

# `mpirun -n N COMMAND` runs the command as one process. tests/cli/test_mpi.py has real ranks.
mpirun() { "${@:3}"; }

for name in apt apt-get curl git pip3 sudo wget; do
    eval "$name() { refuse 'the docs may not run $name'; }"
done
