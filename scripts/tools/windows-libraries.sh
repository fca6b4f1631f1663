#!/usr/bin/env bash
# Prepares what ptx.exe is built from, in $PTX_TOOLS_DIR/windows/libraries, unless it is there: static libraries, their
# headers, and their licences in licenses/. Those of conda-forge are for Microsoft's compiler, so these are built from
# the system's source packages.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

root=$PTX_TOOLS_DIR/windows
libraries=$root/libraries
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(cores)}
triple=x86_64-w64-mingw32
cc=$triple-gcc-posix

# keep_licence NAME FILE
keep_licence() { cp "$2" "$libraries/licenses/$1.txt"; }

# describe NAME VERSION LIBRARY writes the file by which pkg-config finds it.
describe() {
  printf 'Name: %s\nDescription: %s\nVersion: %s\nCflags: -I%s/include\nLibs: -L%s/lib -l%s\n' \
    "$1" "$1" "$2" "$libraries" "$libraries" "$3" >"$libraries/lib/pkgconfig/$1.pc"
}

# archive NAME FLAGS SOURCE... compiles a library that needs no configuring.
archive() {
  # shellcheck disable=SC2086 # The flags are several words.
  printf '%s\0' "${@:3}" | xargs -0 -n 1 -P "$jobs" "$cc" -c $2
  "$triple-ar" rcs "$libraries/lib/lib$1.a" ./*.o
}

# cmake_library FOLDER FLAGS TARGET CMAKE_ARGUMENT...
cmake_library() {
  cmake -S "$1" -B "$1/out" -G Ninja --log-level=ERROR -Wno-dev --toolchain "$PTX_ROOT/cmake/toolchains/windows.cmake" \
    -DCMAKE_INSTALL_PREFIX="$libraries" -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_C_FLAGS_RELEASE="$2 -DNDEBUG -w" -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF "${@:4}"
  cmake --build "$1/out" --parallel "$jobs" --target "$3"
}

# precompiled FOLDER FLAGS prints flags that load Windows' headers ready-made. Reading them would take most of the time.
precompiled() {
  printf '#ifndef __ASSEMBLER__\n#include <winsock2.h>\n#include <windows.h>\n#endif\n' >"$1/system.h"
  # shellcheck disable=SC2086 # The flags are several words.
  "$cc" $2 -x c-header "$1/system.h"
  echo "$2 -include $(realpath "$1")/system.h"
}

take_from_system() {
  local package
  cp -R /usr/include/{CLI,nlohmann,xxhash.h} "/usr/$triple/include/"{zlib,zconf}.h "$libraries/include"
  ln -sfn /usr/include/boost "$libraries/include/boost"
  cp "/usr/$triple/lib/libz.a" "$libraries/lib"
  mkdir -p "$libraries/lib/cmake"
  cp -R /usr/share/cmake/{CLI11,nlohmann_json} "$libraries/lib/cmake"
  for package in libboost-dev libcli11-dev libxxhash-dev libz-mingw-w64-dev mingw-w64-common nlohmann-json3-dev; do
    keep_licence "$package" "/usr/share/doc/$package/copyright"
  done
}

# What takes the time in OpenSSL is assembly code, so the rest is optimised only lightly.
build_openssl() (
  cd openssl-*/
  ./Configure mingw64 CC="$cc" AR="$triple-ar" RANLIB="$triple-ranlib" --prefix="$libraries" --libdir=lib \
    CFLAGS="$(precompiled . "-O1 -w -DUNICODE -D_UNICODE -DWIN32_LEAN_AND_MEAN -D_MT -DNDEBUG")" \
    no-{shared,tests,module,dso,engine,legacy,autoload-config,ui-console,comp,cms,cmp,ct,ts,ocsp,srp,srtp,psk,dtls} \
    no-{aria,bf,blake2,camellia,cast,dsa,ec2m,gost,idea,md4,mdc2,ocb,rc2,rc4,rmd160,seed,siv,sm2,sm3,sm4,whirlpool}
  make --silent --jobs "$jobs" build_libs
  cp libcrypto.a libssl.a "$libraries/lib"
  cp -R include/openssl "$libraries/include"
  keep_licence openssl LICENSE.txt
)

build_zstd() (
  cd libzstd-*/lib
  archive zstd "-O2 -DZSTD_DISABLE_ASM" common/*.c compress/*.c decompress/*.c
  cp zstd.h zstd_errors.h "$libraries/include"
  describe libzstd "$(sed -nE 's/^#define ZSTD_VERSION_(MAJOR|MINOR|RELEASE) +//p' zstd.h | paste -sd.)" zstd
  keep_licence zstd ../LICENSE
)

build_bzip2() (
  cd bzip2-*/
  archive bz2 -O2 {blocksort,bzlib,compress,crctable,decompress,huffman,randtable}.c
  cp bzlib.h "$libraries/include"
  keep_licence bzip2 LICENSE
)

build_xz() (
  cd xz-utils-*/
  cmake_library . "$(precompiled . "-O2 -DWIN32_LEAN_AND_MEAN")" liblzma
  cp out/lib*lzma.a "$libraries/lib/liblzma.a"
  cp -R src/liblzma/api/lzma{,.h} "$libraries/include"
  keep_licence xz COPYING
)

build_isal() (
  cd libisal-*/
  make --silent --jobs "$jobs" -f Makefile.unx lib arch=mingw units="crc igzip" CC="$cc" AS=nasm DEBUG=
  cp bin/isa-l.a "$libraries/lib/libisal.a"
  cp -R include/. "$libraries/include/isa-l"
  describe libisal "${PWD##*-}" isal
  keep_licence isa-l LICENSE
)

build_pugixml() (
  cd pugixml-*/
  archive pugixml "-O1 -DPUGIXML_NO_XPATH" src/pugixml.cpp
  cp src/*.hpp "$libraries/include"
  describe pugixml "${PWD##*-}" pugixml
  keep_licence pugixml LICENSE.md
)

build_libarchive() (
  cd libarchive-*/
  cmake_library . "-O1 -DLZMA_API_STATIC" archive_static -DENABLE_WERROR=OFF \
    -DENABLE_{ACL,CAT,CNG,CPIO,EXPAT,ICONV,LIBB2,LIBXML2,LZ4,OPENSSL,PCREPOSIX,TAR,TEST,UNZIP,XATTR}=OFF
  cp out/libarchive/libarchive*.a "$libraries/lib/libarchive.a"
  cp libarchive/archive{,_entry}.h "$libraries/include"
  keep_licence libarchive COPYING
)

# It has no certificates of its own: common/platform/windows/certificates.cpp asks Windows.
build_curl() (
  cd curl-*/
  cmake_library . -O1 libcurl -DBUILD_CURL_EXE=OFF -DPICKY_COMPILER=OFF -DHTTP_ONLY=ON -DENABLE_UNICODE=ON \
    -DCURL_USE_OPENSSL=ON -DCURL_DISABLE_OPENSSL_AUTO_LOAD_CONFIG=ON -DCURL_CA_BUNDLE=none -DCURL_CA_PATH=none \
    -DCURL_ZLIB=OFF -DCURL_USE_LIBPSL=OFF -DCURL_USE_LIBSSH2=OFF -DUSE_LIBIDN2=OFF -DCURL_TARGET_WINDOWS_VERSION=0x0A00
  cp out/lib/libcurl*.a "$libraries/lib/libcurl.a"
  cp -R include/curl "$libraries/include"
  keep_licence curl COPYING
)

have apt-get || die "ptx.exe is built on Debian or Ubuntu"
install_packages cmake: dpkg-dev: g++-mingw-w64-x86-64-posix: libboost-dev: libcli11-dev: libxxhash-dev: \
  libz-mingw-w64-dev: make: nasm: ninja-build: nlohmann-json3-dev: perl: pkg-config:
cmp -s "$0" "$root/recipe" && exit 0
say "Preparing static libraries in $root"
rm -rf "$libraries" "$root/sources"
mkdir -p "$root/sources" "$libraries"/{include,lib/pkgconfig,licenses}
unset CFLAGS CPPFLAGS LDFLAGS
take_from_system
(
  cd "$root/sources"
  fetch_sources bzip2 curl libarchive libisal libzstd openssl pugixml xz-utils
  for library in openssl zstd bzip2 xz isal pugixml libarchive curl; do "build_$library" >/dev/null; done
)
rm -r "$root/sources"
cp "$0" "$root/recipe"
