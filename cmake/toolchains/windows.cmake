# Builds for 64-bit Windows with mingw-w64 and static libraries only. scripts/tools/windows-libraries.sh prepares them.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(triple x86_64-w64-mingw32)
set(libraries "$ENV{PTX_TOOLS_DIR}/windows/libraries")

set(CMAKE_C_COMPILER "${triple}-gcc-posix")
set(CMAKE_CXX_COMPILER "${triple}-g++-posix")
set(CMAKE_RC_COMPILER "${triple}-windres")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static")
set(CMAKE_CROSSCOMPILING_EMULATOR wine)

set(CMAKE_PREFIX_PATH "${libraries}")
set(CMAKE_FIND_ROOT_PATH "${libraries}")
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ENV{PKG_CONFIG_LIBDIR} "${libraries}/lib/pkgconfig")
