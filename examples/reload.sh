#!/usr/bin/env bash
# Usage: reload.sh PROGRAM [FLAGS]
#
# Runs the Fashion-MNIST demo on a copy of infobatch.lua, and meanwhile edits that copy, breaks it
# and mends it. Each step waits for the run's event log to show the one before.
set -euo pipefail

program=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "$(dirname "$0")/../policies/infobatch.lua" "$scratch/policy.lua"
cd "$scratch"

# Usage: await KIND    leaves the next event of that kind in $event
await() {
    while read -r event; do
        [[ $event == "{\"event\":\"$1\","* ]] && return
    done
    echo "reload.sh: the run ended while waiting for a $1 event" >&2
    return 1
}

field() {
    sed -E "s/.*\"$1\":([0-9]+).*/\1/" <<<"$event"
}

# Usage: expect KIND WORD
expect() {
    await "$1"
    await plan
    echo "--> $2: epoch $(field epoch) keeps $(field kept) samples"
}

# Usage: edit WHAT OLD NEW
edit() {
    echo "--> $1: '$2' becomes '$3'"
    sed -i "s/$2/$3/" policy.lua
}

tamper() {
    await plan
    await plan
    edit "editing the policy" "default = 0.5" "default = 0.7"
    expect reload reloaded
    edit "breaking it" "score:mean()" "score:quantlie(0.5)"
    expect refusal "refused, so the old script goes on"
    edit "mending it" "quantlie" "quantile"
    expect reload reloaded
    grep -v '^{'
}

# With a budget, an epoch that ends early loses no training. TERM=dumb gives a line an epoch.
TERM=dumb "$program" --policy policy.lua --epochs 10 --save 0.4 --no-baseline \
    --events /dev/stdout "${@:2}" | tamper
