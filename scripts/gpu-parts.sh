#!/usr/bin/env bash
# Usage: gpu-parts.sh BUILD KIT PART
#
# One part of gpu-check.sh. Without the folder KIT, it takes what the machine has.
set -euo pipefail
build=$1 kit=$2 part=$3

data=${FASHION_MNIST:-/usr/share/datasets/fashion-mnist}
[[ ! -d $kit ]] || data=$kit/data
[[ -n ${PYTHON:-} ]] || PYTHON=$(command -v .venv/bin/python || echo python3)
export PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
export BILLHOOK_LIBRARY=$build/libbillhook.so PYTHONPATH=$PWD/python:$PWD/examples${PYTHONPATH:+:$PYTHONPATH}
if [[ -d $kit ]]; then
    PYTHONPATH+=:$build/prefix/python$("$PYTHON" -c 'import sys; print(*sys.version_info[:2], sep=".")')
fi
export PYTHONUNBUFFERED=1 OMP_NUM_THREADS=1
# Otherwise a pruner that cannot reach the GPU would only warn, and work on the host.
readonly on_gpu_only=(-W "error:losses will be copied to the host")

fail() {
    echo "gpu-check: $1" >&2
    exit 1
}

# Usage: unskipped COMMAND...
# CTest, cmocka and pytest all count a skipped test as a success.
unskipped() {
    local output=$build/$part.$BASHPID.out
    "$@" 2>&1 | tee "$output" || return
    ! grep -qE '\(Skipped\)|SKIPPED' "$output" || fail "a test was skipped"
    rm "$output"
}

labelled() {
    unskipped ctest --test-dir "$build" --label-regex "^$1\$" --no-tests=error --verbose
}

part_build() {
    local options=(-DBILLHOOK_{TESTS,EXAMPLES,BENCH,CUDA}=ON -DBILLHOOK_MPI=OFF
        -DCMAKE_REQUIRE_FIND_PACKAGE_CUDAToolkit=ON)
    if [[ -d $kit ]]; then
        tar -C "$build" --no-same-owner -xzf "$kit/prefix.tar.gz"
        # Only the old kind of search path also serves the libraries that a library loads.
        options+=("-DCMAKE_PREFIX_PATH=$build/prefix" "-DBILLHOOK_DEPS_BUILT=$build/prefix/bundled"
            "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--disable-new-dtags")
    fi
    # shellcheck disable=SC2086
    cmake -S . -B "$build" "${options[@]}" ${CMAKE_FLAGS:-} ||
        fail "what Debian's packages would give can be brought along: see make gpu-kit in docs/embedding.md"
    cmake --build "$build" --parallel "${JOBS:-$(nproc)}" \
        --target gpu_programs cuda_regression measure_gpu fashion_mnist
}

part_gpu() {
    local count
    count=$("$build/tests/gpu/find_gpu") || fail "nothing can run on a GPU here: $count"
    echo "GPUs: $count"
    ! command -v nvidia-smi >/dev/null || nvidia-smi --query-gpu=name,driver_version --format=csv
}

part_kernels() {
    labelled gpu
}

# All at once, for the time's sake. Each line names its run, so a log cut short still tells.
part_sanitizers() {
    local tool test runs=() status=0
    command -v compute-sanitizer >/dev/null || fail "compute-sanitizer is not on the PATH"
    for tool in memcheck racecheck synccheck; do
        for test in conformance masks runs; do
            (unskipped compute-sanitizer --tool "$tool" --error-exitcode 1 \
                "$build/tests/gpu/gpu_test_$test" 2>&1 | sed -u "s/^/$tool $test: /") &
            runs+=("$! $tool $test")
        done
    done
    for run in "${runs[@]}"; do
        wait "${run%% *}" || { echo "FAILED: ${run#* }" && status=1; }
    done
    return "$status"
}

# PyTorch's wheels may bring the machine's only NCCL.
with_nccl() {
    local folder
    if folder=$("$PYTHON" -c 'import nvidia.nccl as n; print(*n.__path__)' 2>/dev/null); then
        export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder/lib
    fi
    "$@"
}

part_nccl_one_rank() {
    with_nccl labelled gpu-nccl-one-rank
}

part_nccl_ranks() {
    with_nccl labelled gpu-nccl
}

# tests/scripts/test_gpu_check.py makes sure that the files left out hold no test for a GPU.
part_torch() {
    local files
    mapfile -t files < <(grep -LE '^(from|import) (datasets|torchdata)' tests/python/test_torch_*.py)
    unskipped "$PYTHON" -m pytest -m gpu -ra "${files[@]}"
}

part_benchmark() {
    local reference=() status=0
    [[ ! -f $kit/reference.py ]] || reference=(--reference "$kit/reference.py")
    "$PYTHON" bench/gpu/compare.py "$build/bench/gpu/measure_gpu" || status=1
    echo
    "$PYTHON" "${on_gpu_only[@]}" bench/gpu/torch_cost.py --data "$data" "${reference[@]}"
    return "$status"
}

# The demo's own arithmetic is on the CPU. The next part does its job on the GPU.
part_demo() {
    "$build/examples/fashion_mnist" --data "$data"
}

part_example() {
    local policy began output=$build/example.out
    for policy in full infobatch; do
        echo "With the policy $policy:"
        began=$SECONDS
        "$PYTHON" "${on_gpu_only[@]}" examples/pytorch_fashion_mnist.py --device cuda \
            --policy "$policy" --data "$data" | tee "$output"
        echo "$((SECONDS - began)) s"
        awk '/^test accuracy/ { learnt = $3 + 0 > 85 } END { exit !learnt }' "$output" ||
            fail "the accuracy is not above 85%"
    done
}

"part_${part//-/_}"
