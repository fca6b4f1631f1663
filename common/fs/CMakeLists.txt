set(system_calls directory.cpp file.cpp mount.cpp pipe.cpp subprocess.cpp wildcards.cpp)
if(WIN32)
  list(APPEND system_calls handles.cpp)
endif()
list(TRANSFORM system_calls PREPEND "${PTX_PLATFORM_DIR}/")
ptx_layer(fs
  SOURCES confined.cpp file.cpp file_search.cpp pipe.cpp spool.cpp windows_names.cpp ${system_calls}
  USES ptx_base)
