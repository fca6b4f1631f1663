ptx_layer(fs SOURCES confined.cpp directory.cpp file.cpp file_search.cpp mount.cpp pipe.cpp spool.cpp USES ptx_base)
