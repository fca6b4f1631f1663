#!/usr/bin/env bash
# Usage: scripts/cross.sh aarch64|ppc64le|libc++ ...
# Builds ptx for another processor or with another standard library, on Debian, and has it exchange files with the
# usual build. For another processor it also runs the unit tests under qemu-user. Each target takes minutes.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

# prepare_sysroot FOLDER DEBIAN_ARCHITECTURE unpacks that architecture's libraries there.
prepare_sysroot() {
  local sysroot=$1 packages link
  packages=libc6-dev,libstdc++6,$(printf '%s\n' "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}" |
    sed -nE 's/^(.*-dev):.*/\1/p' | paste -sd, -)
  [ "$(cat "$sysroot/packages.txt" 2>/dev/null)" != "$packages" ] || return 0
  say "Unpacking libraries for $2 in $sysroot"
  install_packages mmdebstrap:
  rm -rf "$sysroot"
  mkdir -p "$sysroot"
  # shellcheck source=/dev/null
  mmdebstrap --quiet --variant=extract --architectures="$2" --include="$packages" \
    "$(. /etc/os-release && echo "$VERSION_CODENAME")" - | tar -x -C "$sysroot" --exclude=./dev
  # An absolute link would lead to this machine's own libraries.
  find "$sysroot" -type l -lname '/*' | while read -r link; do
    ln -sfn "$sysroot$(readlink "$link")" "$link"
  done
  echo "$packages" >"$sysroot/packages.txt"
}

# compile FOLDER CMAKE_ARGUMENT... builds without optimising, which is several times quicker.
compile() {
  say "Building in $1"
  cmake -S . -B "$@" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-O0 -DPTX_WERROR=ON
  cmake --build "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(cores)}"
}

exchange_with() { PTX_PEER=$(printf '%q ' "$@") pytest --quiet tests/packaging/test_peer.py; }

# check_processor NAME DEBIAN_ARCHITECTURE
check_processor() {
  local folder=$PTX_ROOT/build/$1 sysroot=$PTX_TOOLS_DIR/sysroot-$1
  install_packages "g++-${1/ppc/powerpc}-linux-gnu:" qemu-user:
  prepare_sysroot "$sysroot" "$2"
  export PTX_CROSS_PROCESSOR=$1
  compile "$folder" --toolchain "$PTX_ROOT/cmake/toolchains/cross.cmake" -DPTX_BUILD_TESTS=ON
  ctest --test-dir "$folder" --output-on-failure --no-tests=error
  exchange_with "qemu-$1" -L "$sysroot" "$folder/cli/ptx"
}

# Debian's GoogleTest is built for libstdc++, so this one has no unit tests. Its shared libc++ may be from another
# release than the headers, so the static one is linked.
check_libcxx() {
  install_packages clang-22: libc++-22-dev: libc++abi-22-dev:
  compile build/libc++ -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_CXX_FLAGS=-stdlib=libc++ \
    -DCMAKE_EXE_LINKER_FLAGS=-static-libstdc++
  exchange_with "$PTX_ROOT/build/libc++/cli/ptx"
}

[ $# -gt 0 ] || die "name a target: aarch64, ppc64le or libc++"
for target in "$@"; do
  [[ $target =~ ^(aarch64|ppc64le|libc\+\+)$ ]] || die "unknown target $target. Choose aarch64, ppc64le or libc++"
done
have apt-get || die "this script runs on Debian"
cd "$PTX_ROOT"
unset LDFLAGS
install_test_packages
use_python_tools
[ -n "${PTX_BINARY:-}" ] || build dev ptx

for target in "$@"; do
  case $target in
    aarch64) check_processor aarch64 arm64 ;;
    ppc64le) check_processor ppc64le ppc64el ;;
    libc++) check_libcxx ;;
  esac
done
