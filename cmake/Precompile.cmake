# The wheel and the presets that build tests load this file. Much of their build would go to reading the same library
# headers over and over, so the targets share a precompiled copy. The `lint` preset does without, and so notices a
# missing #include.

# With a precompiled <string>, GCC 12 reports overflows inside it that cannot happen.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-array-bounds;-Wno-stringop-overflow;-Wno-stringop-overread>")

function(ptx_precompiled_headers name)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL "${CMAKE_BINARY_DIR}/${name}.cpp")
  target_link_libraries(${name} PRIVATE ptx_settings)
  target_precompile_headers(${name} PRIVATE
    <algorithm> <array> <atomic> <chrono> <condition_variable> <deque> <functional> <map> <memory> <mutex> <optional>
    <set> <span> <sstream> <string> <thread> <unordered_map> <unordered_set> <variant> <vector> ${ARGN})
endfunction()

# A precompiled header fits only what is compiled with the same flags.
function(ptx_precompile_target target)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "EXECUTABLE")
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    target_compile_options(${target} PRIVATE -fPIC)
  elseif(NOT type STREQUAL "STATIC_LIBRARY")
    return()
  endif()
  get_target_property(folder ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${folder}")
    get_source_file_property(own_flags "${source}" TARGET_DIRECTORY ${target} COMPILE_OPTIONS)
    if(own_flags)
      set_source_files_properties("${source}" TARGET_DIRECTORY ${target} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
    endif()
  endforeach()
  get_target_property(libraries ${target} LINK_LIBRARIES)
  get_target_property(options ${target} COMPILE_OPTIONS)
  if(libraries MATCHES "GTest::")
    target_precompile_headers(${target} REUSE_FROM ptx_test_headers)
  elseif(NOT options MATCHES "-O0")
    target_precompile_headers(${target} REUSE_FROM ptx_headers)
  endif()
endfunction()

function(ptx_precompile_folder folder)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    ptx_precompile_target(${target})
  endforeach()
  get_directory_property(children DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    ptx_precompile_folder("${child}")
  endforeach()
endfunction()

function(ptx_precompile)
  ptx_precompiled_headers(ptx_headers)
  if(PTX_BUILD_TESTS)
    find_package(GTest REQUIRED)
    ptx_precompiled_headers(ptx_test_headers <filesystem> <fstream> <random> <gtest/gtest.h> <gmock/gmock.h>)
    target_link_libraries(ptx_test_headers PRIVATE GTest::gtest)
    target_compile_options(ptx_test_headers PRIVATE -O0)
  endif()
  ptx_precompile_folder("${PROJECT_SOURCE_DIR}")
endfunction()

cmake_language(DEFER CALL ptx_precompile)
