ptx_layer(sender_store
  SOURCES bookkeeping.cpp file_body.cpp file_delivery.cpp leftovers.cpp manifests.cpp prune.cpp
          removal_guard.cpp sealed_body.cpp send_to_store.cpp upload_pool.cpp uploaded_files.cpp
  USES ptx_sender ptx_store)
