# Each header here, and those of common/fs, has one source in posix/ and one in windows/. A source that needs more than
# the system is compiled by the layer that uses it, from PTX_PLATFORM_DIR.
set(sources calendar.cpp environment.cpp paths.cpp sockets.cpp threads.cpp)
set(libraries "")
if(WIN32)
  list(APPEND sources glob.cpp system_call.cpp)
  set(libraries bcrypt crypt32 mswsock ntdll ws2_32)
endif()
list(TRANSFORM sources PREPEND "${PTX_PLATFORM_DIR}/")
ptx_layer(platform SOURCES ${sources} USES ${libraries})

# What only the program may do, and so is kept out of the library.
ptx_layer(process SOURCES "${PTX_PLATFORM_DIR}/process.cpp" "${PTX_PLATFORM_DIR}/terminal.cpp" USES ptx_platform)
