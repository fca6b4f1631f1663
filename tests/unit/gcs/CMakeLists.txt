ptx_test(gcs
  SOURCES bookkeeping_test.cpp catalog_test.cpp formats_test.cpp piece_sizer_test.cpp
  USES ptx_receiver_gcs ptx_sender_store)
