ptx_layer(sender_plain
  SOURCES gzip_stream.cpp send_plain.cpp stream_files.cpp tar_stream.cpp upload.cpp
  USES ptx_plain ptx_sender LibArchive::LibArchive PkgConfig::isal ZLIB::ZLIB)
