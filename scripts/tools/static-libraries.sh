#!/usr/bin/env bash
# Prepares what the self-contained Linux program is built from, in $PTX_TOOLS_DIR/static, unless it is there:
#   compiler/   g++ 11, CMake 3.22 and glibc 2.28, the oldest that ptx supports
#   libraries/  static libraries, their headers, and their licences in licenses/
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

root=$PTX_TOOLS_DIR/static
libraries=$root/libraries
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(cores)}
CONDA_LIBRARIES=(bzip2 cli11 libarchive libboost-headers liblzma-static libopenssl-static nlohmann_json xxhash zlib
  zstd-static)

# Only the package cache has them.
keep_conda_licences() {
  local package unpacked
  mkdir "$libraries/licenses"
  for package in "${CONDA_LIBRARIES[@]}"; do
    unpacked=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$libraries/conda-meta/$package"-[0-9]*.json)
    find "$unpacked/info/licenses" -type f -exec cat {} + >"$libraries/licenses/${package%-static}.txt"
  done
}

install_compiler() {
  local platform
  platform=linux-$(uname -m | sed s/x86_64/64/)
  conda_environment "$root/compiler" "gxx_$platform=11" "sysroot_$platform=2.28" cmake=3.22
  PATH=$root/compiler/bin:$PATH
  export CC
  CC=$(uname -m)-conda-linux-gnu-gcc
  # These specs would make every program search this folder for libraries.
  rm -f "$root"/compiler/lib/gcc/*/*/specs
}

install_conda_libraries() {
  conda_environment "$libraries" "${CONDA_LIBRARIES[@]}" 'libopenssl-static<4'
  rm "$libraries"/lib/*.so*
  keep_conda_licences
}

build_curl() {
  # It has no place of its own to look for CA certificates: common/http/trust.cpp finds the host's.
  cmake -S curl-*/ -B build-curl -G Ninja --log-level=WARNING -Wno-dev \
    --toolchain "$PTX_ROOT/cmake/toolchains/self-contained.cmake" \
    -DCMAKE_INSTALL_PREFIX="$libraries" -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_C_FLAGS="-O2 -fPIC -ffunction-sections" \
    -DBUILD_SHARED_LIBS=OFF -DBUILD_CURL_EXE=OFF -DBUILD_TESTING=OFF -DPICKY_COMPILER=OFF -DHTTP_ONLY=ON \
    -DCURL_USE_OPENSSL=ON -DCURL_DISABLE_OPENSSL_AUTO_LOAD_CONFIG=ON -DCURL_CA_BUNDLE=none -DCURL_CA_PATH=none \
    -DCURL_ZLIB=OFF -DCURL_USE_LIBPSL=OFF -DCURL_USE_LIBSSH2=OFF -DUSE_LIBIDN2=OFF
  cmake --build build-curl --parallel "$jobs" --target install >/dev/null
  cp curl-*/COPYING "$libraries/licenses/curl.txt"
}

build_pugixml() {
  cmake -S pugixml-*/ -B build-pugixml -G Ninja --log-level=WARNING -Wno-dev \
    --toolchain "$PTX_ROOT/cmake/toolchains/self-contained.cmake" -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_INSTALL_PREFIX="$libraries" -DCMAKE_INSTALL_LIBDIR=lib -DBUILD_SHARED_LIBS=OFF
  cmake --build build-pugixml --target install >/dev/null
  cp pugixml-*/LICENSE.md "$libraries/licenses/pugixml.txt"
}

build_isal() (
  cd libisal-*/
  make --silent --jobs "$jobs" -f Makefile.unx lib units="crc igzip" CC="$CC -fPIC" >/dev/null
  cp bin/isa-l.a "$libraries/lib/libisal.a"
  cp -R include "$libraries/include/isa-l"
  sed -e "s|@prefix@|$libraries|; s|@exec_prefix@|$libraries|; s|@libdir@|$libraries/lib|" \
    -e "s|@includedir@|$libraries/include|; s|@VERSION@|${PWD##*-}|" \
    libisal.pc.in >"$libraries/lib/pkgconfig/libisal.pc"
  cp LICENSE "$libraries/licenses/isa-l.txt"
)

cmp -s "$0" "$root/recipe" && exit 0
have apt-get || die "the self-contained program for Linux is built on Debian or Ubuntu"
install_packages dpkg-dev: make: nasm: ninja-build: pkg-config:
say "Preparing static libraries in $root"
rm -rf "$root"
mkdir -p "$root/sources"
unset CFLAGS CPPFLAGS LDFLAGS
install_compiler
install_conda_libraries
(
  cd "$root/sources"
  # conda-forge has no static ISA-L or pugixml, and its static libcurl needs a shared Kerberos. The system's source
  # packages have all three, with security fixes.
  fetch_sources curl libisal pugixml
  build_curl
  build_isal
  build_pugixml
)
rm -r "$root/sources"
cp "$0" "$root/recipe"
