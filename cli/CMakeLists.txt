find_package(CLI11 2.1 REQUIRED)

add_subdirectory(typing)
ptx_layer(cli
  SOURCES arguments.cpp commands.cpp contents.cpp json_output.cpp progress_line.cpp
          text_output.cpp transfer.cpp units.cpp
  USES ptx_lib ptx_process ptx_typing)
target_link_libraries(ptx_cli PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
# These are mostly templates that run once, and optimising them would only slow the build.
set_source_files_properties(arguments.cpp commands.cpp relay_command.cpp PROPERTIES COMPILE_OPTIONS -O0)

if(PTX_BUILD_RELAY)
  target_sources(ptx_cli PRIVATE relay_command.cpp)
  target_compile_definitions(ptx_cli PRIVATE PTX_HAVE_RELAY)
  target_link_libraries(ptx_cli PRIVATE ptx_relay)
endif()

add_executable(ptx main.cpp)
target_link_libraries(ptx PRIVATE ptx_cli)
