#!/usr/bin/env bash
# Usage: check_fashion_mnist.sh PROGRAM CASE    where CASE is one of the last six functions
set -euo pipefail

program=$1
launcher=()
examples=$(realpath "$(dirname "$0")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
    echo "$1" >&2
    cat table log >&2
    exit 1
}

# Usage: run STATUS FLAGS...
run() {
    local status=0
    "${launcher[@]}" "$program" "${@:2}" >table 2>log || status=$?
    ((status == $1)) || fail "${*:2}: expected status $1, got $status"
}

# Usage: expect_row POLICY CONDITION    the condition is awk's, on accuracy and saved
expect_row() {
    awk -v policy="$1" "\$1 == policy { accuracy = \$2 + 0; saved = \$3 + 0; good = $2 }
                        END { exit !good }" table || fail "expected for $1: $2"
}

expect_message() {
    grep -qF -- "$1" log || fail "expected the message: $1"
}

# Of two epochs the first is full, and the second drops half of the easy three quarters or so.
trains() {
    run 0 --epochs 2 --policy infobatch --params '{"delta": 1}'
    expect_row full "accuracy > 84 && accuracy < 90 && saved == 0"
    expect_row infobatch "accuracy > 84 && accuracy < 90 && saved > 15 && saved < 22"
    ! grep -q warning log || fail "expected no warning"
}

# A model that sees one class learns to name it, so it is right on a tenth of the test set. The
# second plan, of the samples that it got right, is then nearly as long as the first.
user_policy() {
    cat >one_class.lua <<'LUA'
return {
  plan = function(ctx)
    if ctx.epoch == 1 then return ctx:keep(ctx.columns.label:lt(1)) end
    return ctx:keep(ctx.signals.correct:ge(1))
  end,
}
LUA
    run 0 --policy one_class.lua --epochs 2 --no-baseline
    expect_row one_class.lua "accuracy > 9 && accuracy < 12 && saved >= 90 && saved < 90.5"
    ! grep -q full table || fail "expected no baseline"
}

refuses() {
    echo 'return { plan = function() error("broken") end }' >broken.lua
    run 1 --policy broken.lua
    expect_message broken.lua:1
    ! grep -q '^full' log || fail "expected the policy to fail before the baseline began"

    run 1 --data .
    expect_message dataset-fashion-mnist
    printf '\0\0\10\3\0\0\0\2\0\0\0\34\0\0\0\34' | gzip >train-images-idx3-ubyte.gz
    run 1 --data .
    expect_message "cut short"

    run 2 --epochs 2x
    expect_message "--epochs takes a whole number"
}

# Usage: expect_json CONDITION    the condition is awk's, on the fields of the one line
expect_json() {
    tr -d '{},"' <table | awk "{ seed = \$2; accuracy = \$4; samples = \$6; weighted = \$8 }
                               END { exit !(NR == 1 && $1) }" || fail "expected: $1"
}

variants() {
    ln -s /usr/share/datasets/fashion-mnist/train-* . # and no test set
    local short=(--json --data . --validate 50000)
    run 0 "${short[@]}" --epochs 2 --seed 7 --policy full --events events
    expect_json 'seed == 7 && accuracy > 0.78 && samples == 20000 && weighted == "false"'
    expect_message "validation accuracy"
    (($(grep -c '"name": *"accuracy".*"value": *0\.[78]' events) == 2)) ||
        fail "expected each epoch's accuracy in the event log"

    # The held-out labels stay right, so a model that has learnt "any class but that" misses them.
    run 0 "${short[@]}" --epochs 2 --policy full --flip 0.999
    expect_json "accuracy < 0.05"

    cat >few_scores.lua <<'LUA'
return {
  plan = function(ctx)
    assert(select(2, ctx.score:kmeans(256)) == (ctx.epoch - 1) * math.ceil(ctx.samples / 128))
    return ctx:all():weigh(0.5)
  end,
}
LUA
    run 0 "${short[@]}" --epochs 2 --policy few_scores.lua --batch-means
    expect_json 'weighted == "true"'

    run 1 --data . --validate 60000
    expect_message "no samples to train on"
}

# The budget is met exactly, although epochs were cut short.
reloads() {
    "$examples/reload.sh" "$program" --epochs 6 >table 2>log || fail "the demo failed"
    local story
    story=$(sed -nE 's/^--> (reloaded|refused).*/\1/p' table | xargs)
    [[ $story == "reloaded refused reloaded" ]] || fail "unexpected story: $story"
    (($(grep -c 'refused, and the old one goes on: policy.lua:[0-9]*: .*quantlie' log) == 1)) ||
        fail "expected one warning, with the file and line"
    expect_message "ends early"
    expect_row policy.lua "accuracy > 80 && saved == 40"
}

# Two processes take the steps of one, up to rounding. Each shard holds only half of the classes, so
# without the other's gradients a model could not pass 50%.
under_mpirun() {
    cat >halves.lua <<'LUA'
return {
  plan = function(ctx)
    local low = ctx.columns.label:lt(5)
    local next_of = { [true] = 0, [false] = 1 }
    local turn = ctx:column(function(id)
      local place = next_of[low[id]]
      next_of[low[id]] = place + 2
      return place
    end)
    return ctx:keep(turn:lt(6400)):order(turn)
  end,
}
LUA
    run 0 --policy halves.lua --epochs 2 --no-baseline
    local alone
    alone=$(awk '$1 == "halves.lua" { print $2 + 0 }' table)
    launcher=("$examples/../tests/mpi/mpirun.sh" -n 2)
    run 0 --policy halves.lua --epochs 2 --no-baseline
    expect_row halves.lua "accuracy > 75 && accuracy > $alone - 1 && accuracy < $alone + 1"
    (($(cat table log | grep -c 'test accuracy') == 2)) || fail "expected one process to speak"

    run 1 --policy no-such-policy
    expect_message no-such-policy
}

"$2"
