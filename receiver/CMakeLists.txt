ptx_layer(receiver
  SOURCES base_chooser.cpp base_index.cpp contents.cpp engine.cpp file_flow.cpp history.cpp inventory.cpp milestones.cpp occupants.cpp
          outcomes.cpp preflight_check.cpp publisher.cpp round.cpp unconfirmed.cpp
          disk/aliases.cpp disk/chunk_store.cpp disk/committer.cpp disk/destination.cpp disk/folders.cpp
          disk/local_cache.cpp disk/staging.cpp
          plan/chunk_hash_index.cpp plan/listed_bases.cpp plan/pacer.cpp plan/planner.cpp plan/split_parts.cpp
          sources/piping_transport.cpp sources/sender_source.cpp sources/shared_base.cpp
  USES ptx_base ptx_checkpoint ptx_fs ptx_model ptx_piping ptx_wire)
add_subdirectory(extract)
add_subdirectory(pipe)
add_subdirectory(plain)

ptx_layer(receiver_gcs
  SOURCES sources/bucket.cpp sources/bucket_catalog.cpp sources/bucket_channel.cpp sources/bucket_check.cpp
          sources/bucket_paths.cpp sources/bucket_survey.cpp
  USES ptx_checkpoint ptx_gcs ZLIB::ZLIB)
