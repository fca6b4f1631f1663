#!/usr/bin/env bash
# Usage: scripts/fuzz.sh [SECONDS [TARGET...]]
# Runs each fuzz target, or those named, for SECONDS (300), one to a core.
# Inputs gather in build/fuzz/corpus between runs.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=scripts/clang.sh
. "$PTX_ROOT/scripts/clang.sh"

seconds=${1:-300}
targets=("${@:2}")
if [ $# -lt 2 ]; then
  for source in "$PTX_ROOT"/tests/fuzz/*_fuzzer.cpp; do
    targets+=("$(basename "$source" _fuzzer.cpp)")
  done
fi

install_test_packages
need_python
use_clang
build fuzz "${targets[@]/%/_fuzzer}"
cd "$PTX_ROOT/build/fuzz"
python3 "$PTX_ROOT/tests/fuzz/seeds.py" corpus

fuzz() {
  local seconds=$1 target=$2
  mkdir -p "corpus/$target"
  if ! "tests/fuzz/${target}_fuzzer" -max_total_time="$seconds" -timeout=60 -malloc_limit_mb=256 \
    -artifact_prefix="$PWD/$target-" "corpus/$target" 2>"$target.log"; then
    tail -n 60 "$target.log" >&2
    die "the $target fuzzer found a fault. Its whole log is $PWD/$target.log"
  fi
  echo "$target: $(tail -n 1 "$target.log")"
}
export -f fuzz die

say "Fuzzing ${targets[*]} for $seconds s each"
printf '%s\n' "${targets[@]}" | xargs -n 1 -P "$(cores)" bash -c 'fuzz "$@"' _ "$seconds"
