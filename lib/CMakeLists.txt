ptx_layer(lib
  SOURCES options.cpp receive.cpp send.cpp
  USES ptx_extract ptx_receiver ptx_receiver_gcs ptx_receiver_plain ptx_sender_piping ptx_sender_plain
       ptx_sender_store)
target_compile_definitions(ptx_lib PRIVATE PTX_VERSION="${PROJECT_VERSION}")
