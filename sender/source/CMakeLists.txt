ptx_layer(sender
  SOURCES afterlook.cpp change_probe.cpp chunk_reader.cpp fixed_source.cpp scan.cpp snapshot_source.cpp source_file.cpp
          tracker.cpp trainer.cpp unit.cpp watched_source.cpp ../removal/removed_checkpoints.cpp ../removal/remover.cpp
  USES ptx_base ptx_fs ptx_model)
target_link_libraries(ptx_sender PRIVATE nlohmann_json::nlohmann_json)
