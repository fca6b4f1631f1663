ptx_layer(sender
  SOURCES change_probe.cpp change_tracker.cpp chunk_reader.cpp evidence.cpp fixed_source.cpp local_disk.cpp scan.cpp
          declared_saves.cpp piped_input.cpp send_scope.cpp snapshot_source.cpp source_file.cpp unit.cpp
          watched_source.cpp ../removal/remover.cpp ../removal/removal_choice.cpp
  USES ptx_base ptx_checkpoint ptx_fs ptx_model)
