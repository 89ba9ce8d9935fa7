#!/usr/bin/env bash
# Builds and runs every test on a machine with a GPU, then compute-sanitizer. A GPU test that would skip fails.
# It installs and downloads nothing: see docs/development.md for what it needs. Arguments go to CMake.
set -uo pipefail
cd "$(dirname "$0")/.." || exit

build=${BUILD_DIR:-$PWD/build/gpu}
jobs=${JOBS:-$(env -u OMP_NUM_THREADS nproc)}  # nproc would answer with that variable.
python=$(command -v "${PYTHON:-python3}") || { echo "No Python was found: set PYTHON to its path" >&2; exit 1; }

cmake -S . -B "$build" -G Ninja -DMERCER_CUDA=ON -DMERCER_TESTS=ON -DMERCER_PYTHON=ON \
    -DPython_EXECUTABLE="$python" -DFETCHCONTENT_FULLY_DISCONNECTED=ON "$@" || exit
cmake --build "$build" --parallel "$jobs" || exit

export MERCER_REQUIRE_GPU=1 MERCER_PROGRAM=$build/bin/mercer PYTHONPATH=$build/python${PYTHONPATH:+:$PYTHONPATH}
tests=$build/bin/mercer_tests
sanitized='--gtest_filter=*Sanitize*cuda*'

has_tests_to_sanitize() { [[ $("$tests" "$sanitized" --gtest_list_tests) == *Sanitize* ]]; }

# The plain references take most of the time, and each has one thread.
in_shards() {
    seq 0 $((jobs - 1)) | GTEST_TOTAL_SHARDS=$jobs OMP_NUM_THREADS=2 xargs -P "$jobs" -I {} env GTEST_SHARD_INDEX={} "$@"
}

# Every step runs, so that one visit to the machine shows every failure.
failed=()
step() {
    echo "== $1 (at $SECONDS s)"
    "${@:2}" || failed+=("$1")
}
step "C++ tests" in_shards "$tests" --gtest_brief=1
step "Python tests" "$python" -m pytest -q
step "choice of tests to sanitize" has_tests_to_sanitize
sanitize() { compute-sanitizer --error-exitcode 1 --tool "$@" "$tests" "$sanitized" --gtest_brief=1; }
step memcheck sanitize memcheck
# Checking cuBLAS's kernels too would take minutes.
step racecheck sanitize racecheck --kernel-name kns=mercer

if ((${#failed[@]})); then
    printf 'Failed: %s\n' "${failed[@]}" >&2
    exit 1
fi
echo "Everything passed in $SECONDS s"
