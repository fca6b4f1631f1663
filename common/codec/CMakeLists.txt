ptx_layer(codec SOURCES choice.cpp codec.cpp estimate.cpp groups.cpp kernels.cpp planes.cpp zstd.cpp
          USES PkgConfig::zstd)

# These are plain loops, which GCC vectorises and unrolls only at -O3.
set_source_files_properties(estimate.cpp groups.cpp kernels.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
