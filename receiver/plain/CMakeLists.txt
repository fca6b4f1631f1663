ptx_layer(receiver_plain
  SOURCES download.cpp receive_plain.cpp stream_body.cpp
  USES ptx_extract ptx_plain ptx_receiver ptx_receiver_pipe ptx_store_backends ZLIB::ZLIB)
