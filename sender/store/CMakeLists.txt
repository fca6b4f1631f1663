ptx_layer(sender_store
  SOURCES branches.cpp claim.cpp copied_file.cpp copied_save.cpp copier.cpp file_body.cpp nesting.cpp plan.cpp prune.cpp
          remove.cpp root_sender.cpp sealed_body.cpp send_to_store.cpp sweeper.cpp uploaded_files.cpp uploader.cpp
  USES ptx_sender ptx_store)
