#!/usr/bin/env bash
# Usage: scripts/compile-for-macos.sh [FILE.cpp...]
# Compiles these sources, or all, for macOS on Apple silicon, with the headers that Zig carries.
# It links nothing, and runs on Debian or Ubuntu.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

install_test_packages
need_program git git:git
use_python_environment zig "$PTX_ROOT/scripts/zig-requirements.txt"
export ZIG_GLOBAL_CACHE_DIR=$PTX_TOOLS_DIR/zig/cache ZIG_LOCAL_CACHE_DIR=$PTX_TOOLS_DIR/zig/cache
cd "$PTX_ROOT"

# Only the libraries' own headers may be seen, and none of this system's.
headers=$PTX_TOOLS_DIR/zig/headers
multiarch=/usr/include/$(g++ -print-multiarch)
mkdir -p "$headers/openssl"
ln -sf /usr/include/{CLI,boost,gmock,gtest,isa-l,nlohmann} "$multiarch/curl" "$headers"
ln -sf /usr/include/{archive,archive_entry,xxhash,zconf,zlib,zstd,zstd_errors}.h "$headers"
ln -sf /usr/include/pugi{config,xml}.hpp "$headers"
ln -sf /usr/include/openssl/* "$multiarch"/openssl/* "$headers/openssl"

sources=("$@")
# The shims are for Linux, and AVX2 for x86-64.
[ $# -gt 0 ] || mapfile -t sources < <(git ls-files '*.cpp' ':!tests/shim' ':!*/windows/*' ':!*_avx2.cpp')
say "Compiling ${#sources[@]} sources for macOS"
# Of Zig's float.h and math.h, only the one that is read first defines its macros. GoogleTest and <random> need both.
compiler=("$(python3 -c 'import ziglang; print(ziglang.__path__[0])')/zig" c++ -target aarch64-macos.13.0 -std=c++20
  -O0 -g0 -fno-sanitize=undefined -isystem "$headers" -I "$PTX_ROOT" -I "$PTX_ROOT/include"
  -D'INFINITY=__builtin_inff()' -DPTX_VERSION='"0"' -DPTX_GOLDEN='""' -DPTX_HAVE_RELAY -DBOOST_ASIO_HAS_STD_INVOKE_RESULT
  -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers -Werror)

# Zig leaves each object in the working folder.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# Only the header that nearly every source reads anyway is precompiled, so a missing #include still shows.
printf '#include <%s>\n' float.h ptx/ptx.hpp >product.hpp
printf '#include <%s>\n' float.h gtest/gtest.h >tests.hpp
for kind in product tests; do "${compiler[@]}" -x c++-header "$kind.hpp" -o "$kind.pch"; done

for source in "${sources[@]}"; do
  [[ $source == *_test.cpp ]] && kind=tests || kind=product
  printf '%s\0' "$kind.pch" "$PTX_ROOT/$source"
done | xargs -0 -n 2 -P "${CMAKE_BUILD_PARALLEL_LEVEL:-$(cores)}" "${compiler[@]}" -c -include-pch ||
  die "some sources do not compile for macOS"
