set(system_calls directory.cpp file.cpp mount.cpp pipe.cpp subprocess.cpp)
list(TRANSFORM system_calls PREPEND "${PTX_PLATFORM_DIR}/")
ptx_layer(fs SOURCES confined.cpp file.cpp file_search.cpp spool.cpp ${system_calls} USES ptx_base)
