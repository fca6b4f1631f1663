ptx_layer(receiver
  SOURCES admission.cpp aliases.cpp
          chunk_store.cpp destination.cpp engine.cpp file_flow.cpp folders.cpp history.cpp inventory.cpp kinship.cpp
          outcomes.cpp overwrite_policy.cpp pacer.cpp planner.cpp publisher.cpp round.cpp staging.cpp twin_index.cpp
          sources/piping_transport.cpp sources/sender_source.cpp
  USES ptx_base ptx_fs ptx_model ptx_piping ptx_wire)
add_subdirectory(extract)
add_subdirectory(plain)

ptx_layer(receiver_gcs
  SOURCES sources/bucket.cpp sources/bucket_catalog.cpp sources/bucket_channel.cpp sources/bucket_check.cpp
          sources/bucket_paths.cpp sources/bucket_survey.cpp
  USES ptx_gcs ZLIB::ZLIB)
