ptx_layer(http
  SOURCES client.cpp context.cpp failure.cpp message.cpp trust.cpp "${PTX_PLATFORM_DIR}/certificates.cpp"
  USES ptx_base ptx_fs CURL::libcurl)
target_compile_definitions(ptx_http PRIVATE PTX_VERSION="${PROJECT_VERSION}")
