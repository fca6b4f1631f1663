cmake_minimum_required(VERSION 3.22)
project(ptx VERSION 2.0.0 DESCRIPTION "Large files across bad links" LANGUAGES CXX)

option(PTX_BUILD_RELAY "Build `ptx relay`, which needs Boost's headers" ON)
option(PTX_BUILD_TESTS "Build the tests and the benchmark programs" OFF)
option(PTX_SELF_CONTAINED "Build a program for other machines; scripts/wheel.sh sets this" OFF)
option(PTX_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

add_subdirectory(common)
add_subdirectory(sender)
add_subdirectory(receiver)
if(PTX_BUILD_RELAY)
  add_subdirectory(relay)
endif()
add_subdirectory(lib)
add_subdirectory(cli)

include(GNUInstallDirs)
include(cmake/Library.cmake)
include(cmake/Program.cmake)

if(PTX_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench/codec)
endif()
