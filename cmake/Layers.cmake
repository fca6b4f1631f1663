# Compiler settings for every target of ours.
add_library(ptx_settings INTERFACE)
target_compile_features(ptx_settings INTERFACE cxx_std_20)
target_include_directories(ptx_settings INTERFACE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include")
target_compile_definitions(ptx_settings INTERFACE _FILE_OFFSET_BITS=64)
target_compile_options(ptx_settings INTERFACE -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                       -Wno-missing-field-initializers $<$<BOOL:${PTX_WERROR}>:-Werror>)
# GCC 12 reports overlapping copies inside std::string that cannot happen.
target_compile_options(ptx_settings INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
if(CMAKE_UNITY_BUILD)
  # GCC takes each included source for a header, which may not use a private type in a public one.
  target_compile_options(ptx_settings INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()
# Clang reports a deprecated call inside the std::stable_sort of GCC 12.
target_compile_options(ptx_settings INTERFACE $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
target_link_libraries(ptx_settings INTERFACE Threads::Threads)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(WIN32)
  set(PTX_PLATFORM_DIR "${PROJECT_SOURCE_DIR}/common/platform/windows")
  target_compile_definitions(ptx_settings INTERFACE _WIN32_WINNT=0x0A00 NOGDI NOMINMAX WIN32_LEAN_AND_MEAN CURL_STATICLIB
                                                    LIBARCHIVE_STATIC)
  # There GCC cannot align the stack for AVX, and yet counts on it.
  target_compile_options(ptx_settings INTERFACE -Wa,-muse-unaligned-vector-move)
else()
  set(PTX_PLATFORM_DIR "${PROJECT_SOURCE_DIR}/common/platform/posix")
endif()

# ptx_layer(NAME SOURCES file... [USES target...]) declares the static library ptx_NAME, which may use only the
# layers and packages that it names.
function(ptx_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;USES")
  add_library(ptx_${name} STATIC ${layer_SOURCES})
  target_link_libraries(ptx_${name} PUBLIC ptx_settings ${layer_USES})
endfunction()
