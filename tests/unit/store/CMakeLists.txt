ptx_test(store
  SOURCES catalog_test.cpp commits_test.cpp drive_test.cpp formats_test.cpp gcs_test.cpp s3_test.cpp web_test.cpp
  USES ptx_receiver_store ptx_sender_store ptx_store_backends ptx_test_support)
