find_package(GTest REQUIRED)

# ptx_test(NAME SOURCES file... USES target...) declares one GoogleTest program, NAME_test.
function(ptx_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;USES")
  add_executable(${name}_test ${test_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${test_USES} GTest::gtest_main)
  # Optimising test bodies doubles their compile time and gains nothing.
  target_compile_options(${name}_test PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

add_subdirectory(contract)
add_subdirectory(unit)
add_subdirectory(simulation)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_subdirectory(shim)
endif()
add_subdirectory(fuzz)
