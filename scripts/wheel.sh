#!/usr/bin/env bash
# Usage: scripts/wheel.sh
# Builds the self-contained program, and puts it in dist/ as a wheel and as a tarball with its SHA-256.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

[ $# = 0 ] || die "scripts/wheel.sh takes no argument"
cd "$PTX_ROOT"
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# build_wheel LICENCES [PIP_ARGUMENT...] leaves it in $stage.
build_wheel() {
  say "Building in build/self-contained"
  export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(cores)}
  pip wheel . --verbose --no-deps --disable-pip-version-check --wheel-dir "$stage" \
    --config-settings build-dir=build/self-contained \
    --config-settings cmake.define.PTX_SELF_CONTAINED=ON \
    --config-settings "cmake.define.PTX_THIRD_PARTY_LICENSES=$1" "${@:2}" >&2
}

wheel_for_linux() {
  local static=$PTX_TOOLS_DIR/static
  scripts/tools/static-libraries.sh
  unset CXXFLAGS LDFLAGS
  CMAKE_EXECUTABLE=$static/compiler/bin/cmake build_wheel "$static/libraries/licenses" \
    --config-settings "cmake.define.CMAKE_TOOLCHAIN_FILE=$PTX_ROOT/cmake/toolchains/self-contained.cmake"
  # This refuses a program that needs a later glibc.
  auditwheel repair --only-plat --plat "manylinux_2_28_$(uname -m)" --wheel-dir dist "$stage"/*.whl >&2
}

# Homebrew has only a shared pugixml, so a static one is built from Homebrew's source.
use_static_pugixml() {
  brew unpack --destdir "$stage" pugixml >&2
  cmake -S "$stage"/pugixml-*/ -B "$stage/build" -G Ninja -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=OFF \
    -DCMAKE_INSTALL_PREFIX="$PTX_TOOLS_DIR/pugixml" >&2
  cmake --build "$stage/build" --target install >&2
  export PKG_CONFIG_PATH=$PTX_TOOLS_DIR/pugixml/lib/pkgconfig:$PKG_CONFIG_PATH
}

wheel_for_macos() {
  local formula licences=$PTX_ROOT/build/licenses
  install_build_packages
  use_static_pugixml
  mkdir -p "$licences"
  for formula in cli11 isa-l libarchive nlohmann-json openssl@3 pugixml xxhash xz zstd; do
    find "$(brew --prefix "$formula")/" -maxdepth 1 \( -name 'LICENSE*' -o -name 'COPYING*' \) -exec cat {} + \
      >"$licences/$formula.txt"
    [ -s "$licences/$formula.txt" ] || die "found no licence in Homebrew's $formula"
  done
  build_wheel "$licences"
  if otool -L build/self-contained/cli/ptx | tail -n +2 | grep -vE '^\s*/(usr/lib|System)/'; then
    die "the program needs the libraries above, which other Macs lack"
  fi
  mv "$stage"/*.whl dist/
}

make_tarball() {
  local name
  name=$(build/self-contained/cli/ptx --version | tr ' ' -)-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)
  cmake --install build/self-contained --component program --prefix "$stage/$name" >/dev/null
  ln -f "$stage/$name/bin/ptx" "$stage/$name/bin/ptx-transfer"
  tar -czf "dist/$name.tar.gz" -C "$stage" "$name"
  (cd dist && shasum -a 256 "$name.tar.gz" >"$name.tar.gz.sha256")
}

need_program cmake cmake:cmake
need_program shasum perl:
use_python_environment wheel "$PTX_ROOT/scripts/wheel-requirements.txt"
rm -f dist/ptx_transfer-*{linux,macosx}*.whl dist/ptx-*.tar.gz*
mkdir -p dist
if [ "$(uname -s)" = Darwin ]; then wheel_for_macos; else wheel_for_linux; fi
make_tarball
ls -lh dist
