ptx_layer(sender_store
  SOURCES bookkeeping.cpp file_delivery.cpp leftovers.cpp manifest_writer.cpp object_body.cpp removal_guard.cpp
          saved_upload.cpp send_to_bucket.cpp upload.cpp upload_pool.cpp uploaded_files.cpp
  USES ptx_gcs ptx_sender)
