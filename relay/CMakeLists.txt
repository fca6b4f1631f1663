# Boost's CMake package comes only with its compiled libraries, which ptx does not need.
find_path(BOOST_INCLUDE_DIR boost/beast.hpp REQUIRED)

# Boost is compiled in two files only: Beast in http_syntax.cpp and Asio in server.cpp.
ptx_layer(relay_syntax SOURCES form_reader.cpp http_syntax.cpp message.cpp USES ptx_base)
ptx_layer(relay
  SOURCES buffers.cpp connection.cpp forwarding.cpp pages.cpp pipe.cpp progress.cpp server.cpp path_table.cpp
  USES ptx_relay_syntax)
target_link_libraries(ptx_relay PRIVATE OpenSSL::SSL)
foreach(layer IN ITEMS ptx_relay_syntax ptx_relay)
  target_include_directories(${layer} SYSTEM PRIVATE "${BOOST_INCLUDE_DIR}")
  # Asio 1.74 would otherwise use std::result_of, which libc++ drops in C++20.
  target_compile_definitions(${layer} PRIVATE $<$<CXX_COMPILER_ID:Clang,AppleClang>:BOOST_ASIO_HAS_STD_INVOKE_RESULT>)
endforeach()
