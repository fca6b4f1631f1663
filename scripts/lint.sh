#!/usr/bin/env bash
# Usage: scripts/lint.sh [PATH...]
# Installs the linters that are missing, and checks the given files and folders or the whole repository.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

# Each version of LLVM formats and warns differently, so only 22 will do.
use_llvm() {
  llvm_suffix=-22
  if have clang-format-22 && have clang-tidy-22; then
    return
  fi
  if have apt-get && apt_update_once && apt-cache show clang-tidy-22 >/dev/null 2>&1; then
    install_packages clang-format-22: clang-tidy-22:
  else
    use_python_environment llvm "$PTX_ROOT/scripts/llvm-requirements.txt"
    llvm_suffix=
  fi
}

# check NAME REGEX COMMAND... gives COMMAND, which is xargs' own, the chosen files that match REGEX.
check() {
  local name=$1 matching
  matching=$(grep -E "$2" <<<"$files") || return 0
  shift 2
  say "$name"
  tr '\n' '\0' <<<"$matching" | xargs -0 "$@" || failed="$failed, $name"
}

install_test_packages
need_program git git:git
need_program shellcheck shellcheck:shellcheck
use_llvm
use_python_tools

files=$(git ls-files --cached --others --exclude-standard --full-name -- "${@:-$PTX_ROOT}")
[ -n "$files" ] || die "found no file of this repository in: $*"
cd "$PTX_ROOT"
configure lint
failed=

check clang-format '\.[ch]pp$' "clang-format$llvm_suffix" --dry-run --Werror
check layers '\.[ch]pp$' python3 scripts/check_layers.py
check "ruff check" '\.(pyi?|ipynb)$' ruff check --quiet
check "ruff format" '\.(pyi?|ipynb)$' ruff format --check --quiet
check mypy '^(bench|packaging|python|scripts|tests/support)/.*\.pyi?$' mypy
check "mypy for Windows" '^python/.*\.pyi?$' mypy --platform win32
check shellcheck '\.sh$|^\.ci/run$' shellcheck --external-sources
# The compile commands may be GCC's, with warning options that Clang lacks. The std::stable_sort of GCC 12 calls a
# function that it has deprecated itself.
tidy=(-P "$(cores)" "clang-tidy$llvm_suffix" --quiet --extra-arg=-Wno-{unknown-warning-option,deprecated-declarations})
windows_files=$(grep '/platform/windows/' <<<"$files" || true)
files=$(grep -v '/platform/windows/' <<<"$files" || true) check clang-tidy '\.cpp$' -n 1 "${tidy[@]}" -p build/lint
if [ -n "$windows_files" ] && have apt-get; then
  install_packages g++-mingw-w64-x86-64-posix:
  mingw=$(dirname "$(x86_64-w64-mingw32-g++-posix -print-libgcc-file-name)")/include/c++
  files=$windows_files check "clang-tidy for Windows" '\.cpp$' -I FILE "${tidy[@]}" FILE -- -std=c++20 -I . -I include \
    --target=x86_64-w64-windows-gnu -isystem "$mingw" -isystem "$mingw/x86_64-w64-mingw32" \
    -idirafter /usr/include -idirafter "/usr/include/$(g++ -print-multiarch)" \
    -D_WIN32_WINNT=0x0A00 -DNOGDI -DNOMINMAX -DWIN32_LEAN_AND_MEAN
fi

[ -z "$failed" ] || die "these checks failed: ${failed#, }"
say "All checks passed"
