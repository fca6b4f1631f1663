pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)

# nlohmann-json is compiled in json.cpp only.
ptx_layer(gcs
  SOURCES bucket.cpp compare.cpp connection.cpp crc32c.cpp credentials.cpp download.cpp gcloud.cpp json.cpp jwt.cpp
          manifest.cpp names.cpp
  USES ptx_base ptx_crypto ptx_fs ptx_http ptx_model)
target_link_libraries(ptx_gcs PRIVATE nlohmann_json::nlohmann_json PkgConfig::isal)
