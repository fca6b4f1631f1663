#!/usr/bin/env bash
# Usage: scripts/windows.sh
# Builds the self-contained ptx.exe on Debian or Ubuntu, and puts it in dist/ as a wheel and as a zip with its SHA-256.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

[ $# = 0 ] || die "scripts/windows.sh takes no argument"
cd "$PTX_ROOT"
scripts/tools/windows-libraries.sh
need_program zip zip:
use_python_environment wheel "$PTX_ROOT/scripts/wheel-requirements.txt"
licences=$PTX_TOOLS_DIR/windows/libraries/licenses
rm -f dist/*-win_amd64.whl dist/ptx-*-windows-*

say "Building in build/windows"
unset CXXFLAGS LDFLAGS
# File by file, or the macros of <windows.h> would reach code that does not expect them.
CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(cores)} _PYTHON_HOST_PLATFORM=win_amd64 \
  pip wheel . --verbose --no-deps --disable-pip-version-check --wheel-dir dist \
  --config-settings=build-dir=build/windows \
  --config-settings=cmake.define.{PTX_SELF_CONTAINED=ON,"PTX_THIRD_PARTY_LICENSES=$licences"} \
  --config-settings="cmake.define.CMAKE_TOOLCHAIN_FILE=$PTX_ROOT/cmake/toolchains/windows.cmake" \
  --config-settings=cmake.define.CMAKE_UNITY_BUILD=OFF \
  --config-settings=cmake.define.{PTX_WERROR=ON,"CMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG"} >&2

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
name=ptx-$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' build/windows/CMakeCache.txt)-windows-x86_64
cp build/windows/cli/ptx.exe LICENSE "$stage"
cp -R "$licences" "$stage/third-party"
(cd "$stage" && zip --quiet --recurse-paths "$PTX_ROOT/dist/$name.zip" .)
(cd dist && sha256sum "$name.zip" >"$name.zip.sha256")
ls -lh dist
