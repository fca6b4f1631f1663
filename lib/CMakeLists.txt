ptx_layer(lib
  SOURCES copy.cpp options.cpp overlap.cpp prune.cpp receive.cpp send.cpp
  USES ptx_extract ptx_receiver ptx_receiver_store ptx_receiver_plain ptx_sender_piping ptx_sender_plain
       ptx_sender_store ptx_store_backends)
target_compile_definitions(ptx_lib PRIVATE PTX_VERSION="${PROJECT_VERSION}")
