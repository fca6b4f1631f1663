if(APPLE)
  # Homebrew keeps libarchive out of the search path, because macOS has one too, without headers.
  list(APPEND CMAKE_PREFIX_PATH /opt/homebrew/opt/libarchive /usr/local/opt/libarchive)
  if(PTX_SELF_CONTAINED)
    # Homebrew's static libraries, and the system's own libcurl and zlib.
    set(CMAKE_FIND_LIBRARY_SUFFIXES .a .tbd)
  endif()
endif()

find_package(Threads REQUIRED)
find_package(CURL 7.81 REQUIRED)
find_package(OpenSSL 3.0 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd>=1.4.8)

# xxHash is compiled in, once for each instruction set, so only its header is needed.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
add_library(xxhash_headers INTERFACE IMPORTED)
target_include_directories(xxhash_headers INTERFACE "${XXHASH_INCLUDE_DIR}")

find_package(LibArchive 3.6 REQUIRED)
if(PTX_SELF_CONTAINED)
  # A static libarchive does not bring along what its xz, bzip2 and zip readers call.
  find_library(LZMA_LIBRARY lzma REQUIRED)
  find_library(BZ2_LIBRARY bz2 REQUIRED)
  target_link_libraries(LibArchive::LibArchive INTERFACE "${LZMA_LIBRARY}" "${BZ2_LIBRARY}" PkgConfig::zstd ZLIB::ZLIB
                                                         OpenSSL::Crypto)
endif()
if(WIN32)
  # Nor does a static libcurl or OpenSSL.
  target_link_libraries(OpenSSL::Crypto INTERFACE bcrypt crypt32 ws2_32)
  target_link_libraries(CURL::libcurl INTERFACE OpenSSL::SSL)
endif()
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal>=2.30)
pkg_check_modules(pugixml REQUIRED IMPORTED_TARGET pugixml>=1.11)
