ptx_layer(sender
  SOURCES afterlook.cpp chunk_reader.cpp compression_governor.cpp fixed_supply.cpp responder.cpp scan.cpp
          source_file.cpp supply.cpp
          piping/doorkeeper.cpp piping/reply_pipe.cpp piping/send_by_code.cpp piping/worker_pool.cpp
  USES ptx_base ptx_fs ptx_model ptx_piping ptx_wire)
add_subdirectory(plain)
add_subdirectory(gcs)
add_subdirectory(watch)
