ptx_layer(receiver
  SOURCES engine/contents.cpp engine/dialogue.cpp engine/engine.cpp engine/file_flow.cpp engine/lanes.cpp
          engine/round.cpp
          publish/folders.cpp publish/milestones.cpp publish/publisher.cpp
          reuse/base_chooser.cpp reuse/base_index.cpp reuse/chunk_store.cpp
          inventory/history.cpp inventory/inventory.cpp inventory/occupants.cpp inventory/outcomes.cpp
          inventory/preflight_check.cpp inventory/staging.cpp
          select/selection.cpp
          disk/aliases.cpp disk/committer.cpp disk/destination.cpp disk/local_cache.cpp
          plan/chunk_hash_index.cpp plan/listed_bases.cpp plan/pacer.cpp plan/planner.cpp plan/split_parts.cpp
          sources/piping_transport.cpp sources/sender_source.cpp sources/shared_base.cpp
  USES ptx_base ptx_checkpoint ptx_fs ptx_model ptx_piping ptx_wire)
add_subdirectory(extract)
add_subdirectory(pipe)
add_subdirectory(plain)

ptx_layer(receiver_store
  SOURCES sources/store_source.cpp sources/store_catalog.cpp sources/store_channel.cpp sources/store_check.cpp
          sources/store_paths.cpp sources/stored_files.cpp
  USES ptx_checkpoint ptx_store ZLIB::ZLIB)
