# What holds for every store.
ptx_layer(store
  SOURCES body.cpp compare.cpp crc32c.cpp download.cpp entry_text.cpp index.cpp index_format.cpp index_state.cpp
          location.cpp manifest.cpp names.cpp object_store.cpp stored_saves.cpp saved_upload.cpp seal.cpp survey.cpp
  USES ptx_base ptx_checkpoint ptx_codec ptx_crypto ptx_fs ptx_http ptx_model)
target_link_libraries(ptx_store PRIVATE PkgConfig::isal)

# nlohmann-json is compiled in gcs/json.cpp only, and pugixml in s3/xml.cpp.
ptx_layer(store_backends
  SOURCES open.cpp folder/folder_store.cpp folder/unfinished_file.cpp
          gcs/bucket.cpp gcs/connection.cpp gcs/credentials.cpp gcs/gcloud.cpp gcs/gcs_store.cpp gcs/json.cpp
          gcs/jwt.cpp gcs/upload.cpp
          s3/endpoint.cpp s3/etag.cpp s3/multipart.cpp s3/s3_store.cpp s3/settings.cpp s3/signature.cpp
          s3/upload.cpp s3/xml.cpp
  USES ptx_store)
target_link_libraries(ptx_store_backends PRIVATE nlohmann_json::nlohmann_json PkgConfig::pugixml)
