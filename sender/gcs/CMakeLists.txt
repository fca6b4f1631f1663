ptx_layer(sender_gcs
  SOURCES bookkeeping.cpp bookmarks.cpp courier.cpp file_delivery.cpp handled.cpp ledger.cpp leftovers.cpp payload.cpp
          removal_guard.cpp send_to_bucket.cpp upload.cpp
  USES ptx_gcs ptx_sender ptx_sender_watch)
