#!/usr/bin/env bash
# Runs clang-tidy on each file, and prints the findings last: scripts/tidy.sh BUILD_DIR FILE.cpp...
# A file that the build does not compile is passed over, since nothing says how to parse it.
set -euo pipefail
build=$1
shift

# The whole takes many minutes, and some CI runners end a job that falls silent, so each file is named as it starts.
check() {
    local output
    echo "clang-tidy $2" >&2
    output=$(clang-tidy-22 -quiet -p "$1" -extra-arg=-Wno-unknown-warning-option -extra-arg=-Wno-error "$2" 2>&1) && return
    printf 'clang-tidy fails on %s:\n%s\n' "$2" "$(grep -v ' generated\.$' <<<"$output")"
    return 1
}
export -f check

compiled=()
for file in "$@"; do
    if grep -qF "/$file\"" "$build/compile_commands.json"; then compiled+=("$file"); fi
done
((${#compiled[@]})) || { echo "$build compiles none of these files" >&2; exit 1; }
echo "clang-tidy-22 on ${#compiled[@]} files"
findings=$(printf '%s\0' "${compiled[@]}" | xargs -0 -n 1 -P "${JOBS:-$(nproc)}" bash -c 'check "$@"' check "$build") && exit
echo "$findings"
exit 1
