# What holds for every store.
ptx_layer(store
  SOURCES body.cpp choose_seal.cpp compare.cpp crc32c.cpp download.cpp drive_address.cpp file_reader.cpp format.cpp
          journal.cpp location.cpp names.cpp object_store.cpp parts.cpp record.cpp saved_upload.cpp seal.cpp
          stored_saves.cpp survey.cpp view.cpp migrate/old_format.cpp migrate/old_index.cpp
  USES ptx_base ptx_checkpoint ptx_codec ptx_crypto ptx_fs ptx_http ptx_model)
target_link_libraries(ptx_store PRIVATE PkgConfig::isal)

# No header but google/json.hpp includes nlohmann-json or pugixml, which are slow to compile.
ptx_layer(store_backends
  SOURCES open.cpp folder/folder_store.cpp folder/unfinished_file.cpp
          drive/account.cpp drive/connection.cpp drive/drive_store.cpp drive/faults.cpp drive/json.cpp drive/naming.cpp
          drive/place.cpp drive/tree.cpp drive/upload.cpp
          gcs/bucket.cpp gcs/connection.cpp gcs/gcs_store.cpp gcs/json.cpp gcs/upload.cpp
          google/api.cpp google/credentials.cpp google/documents.cpp google/jwt.cpp google/upload.cpp
          s3/aws_file.cpp s3/endpoint.cpp s3/etag.cpp s3/multipart.cpp s3/part_budget.cpp s3/s3_store.cpp
          s3/settings.cpp s3/signature.cpp s3/upload.cpp s3/xml.cpp
          hub/address.cpp hub/answers.cpp hub/hub_store.cpp hub/settings.cpp
          web/link.cpp web/linked_store.cpp web/web_store.cpp
  USES ptx_store)
target_link_libraries(ptx_store_backends PRIVATE nlohmann_json::nlohmann_json PkgConfig::pugixml)
