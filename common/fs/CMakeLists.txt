ptx_layer(fs SOURCES confined.cpp directory.cpp file.cpp mount.cpp USES ptx_base)
