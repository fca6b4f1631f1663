ptx_layer(extract
  SOURCES archive_bytes.cpp archive_finder.cpp archive_names.cpp archive_reader.cpp extractor.cpp incoming_file.cpp
          joined_file.cpp libarchive_input.cpp split_names.cpp staged_tree.cpp survey.cpp unpack.cpp
          "${PTX_PLATFORM_DIR}/archive_headers.cpp"
  USES ptx_receiver LibArchive::LibArchive PkgConfig::zstd ZLIB::ZLIB)
