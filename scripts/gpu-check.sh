#!/usr/bin/env bash
# Usage: gpu-check.sh BUILD_FOLDER
#
# Runs all that needs a real GPU, from a build with the tests, examples and benchmarks. It goes on
# after a failure, and ends with a line for each part.
set -uo pipefail
build=$1
root=$(dirname "$0")/..
readonly skipped=77

gpus=$("$build/tests/gpu/find_gpu")
case $? in
0) echo "gpu-check: $gpus" ;;
"$skipped") echo "gpu-check: skipped, and nothing ran on a GPU: $gpus" && exit 0 ;;
*) echo "gpu-check: could not look for a GPU" >&2 && exit 1 ;;
esac
command -v nvidia-smi >/dev/null && nvidia-smi --query-gpu=name,driver_version --format=csv

summary=()
status=0

# Usage: part NAME COMMAND...
part() {
    printf '\n== %s\n' "$1"
    "${@:2}"
    case $? in
    0) summary+=("passed   $1") ;;
    "$skipped") summary+=("skipped  $1") ;;
    *) summary+=("FAILED   $1") && status=1 ;;
    esac
}

skip() {
    echo "skipped: $1"
    return "$skipped"
}

# Usage: labelled LABEL
# CTest counts a skipped test as a success, which must not read as "passed" here.
labelled() {
    local ctest=(ctest --test-dir "$build" --label-regex "^$1\$") log=$build/gpu-check-$1.log
    "${ctest[@]}" --show-only | grep 'Test *#' >/dev/null || skip "this build has no such test" || return
    "${ctest[@]}" --output-on-failure | tee "$log" || return 1
    ! grep -q '(Skipped)' "$log" || skip "not all of these tests could run"
}

# Usage: sanitize TOOL
sanitize() {
    local sanitizer
    sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer) ||
        skip "compute-sanitizer is not on the PATH" || return
    for test in conformance masks runs; do
        "$sanitizer" --tool "$1" --error-exitcode 1 "$build/tests/gpu/gpu_test_$test" || return 1
    done
}

pytorch() {
    local python=${PYTHON:-$root/.venv/bin/python}
    "$python" -c 'import pytest, torch; assert torch.cuda.is_available()' 2>/dev/null ||
        skip "$python lacks pytest or PyTorch with CUDA (make test-python installs both)" || return
    "$python" -m pytest -m gpu "$root"/tests/python/test_torch_*.py
}

benchmark() {
    command -v python3 >/dev/null || skip "python3 is not on the PATH" || return
    python3 "$root/bench/gpu/compare.py" "$build/bench/gpu/measure_gpu"
}

part "conformance, streams, graph capture and the example" labelled gpu
for tool in memcheck racecheck synccheck; do
    part "compute-sanitizer's $tool" sanitize "$tool"
done
part "NCCL on every GPU" labelled gpu-nccl
part "billhook.torch" pytorch
part "benchmark" benchmark

printf '\n'
printf '%s\n' "${summary[@]}"
exit "$status"
