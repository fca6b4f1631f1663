ptx_layer(receiver
  SOURCES base_chooser.cpp base_index.cpp contents.cpp engine.cpp file_flow.cpp history.cpp inventory.cpp milestones.cpp occupants.cpp
          outcomes.cpp preflight_check.cpp publisher.cpp round.cpp selection.cpp unconfirmed.cpp
          disk/aliases.cpp disk/chunk_store.cpp disk/committer.cpp disk/destination.cpp disk/folders.cpp
          disk/local_cache.cpp disk/staging.cpp
          plan/chunk_hash_index.cpp plan/listed_bases.cpp plan/pacer.cpp plan/planner.cpp plan/split_parts.cpp
          sources/piping_transport.cpp sources/sender_source.cpp sources/shared_base.cpp
  USES ptx_base ptx_checkpoint ptx_fs ptx_model ptx_piping ptx_wire)
add_subdirectory(extract)
add_subdirectory(pipe)
add_subdirectory(plain)

ptx_layer(receiver_store
  SOURCES sources/store_source.cpp sources/store_catalog.cpp sources/store_channel.cpp sources/store_check.cpp
          sources/store_paths.cpp
  USES ptx_checkpoint ptx_store ZLIB::ZLIB)
