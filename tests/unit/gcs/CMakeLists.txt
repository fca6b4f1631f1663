ptx_test(gcs
  SOURCES bookkeeping_test.cpp catalog_test.cpp formats_test.cpp piece_sizer_test.cpp
  USES ptx_receiver_gcs ptx_sender_gcs)

# For tests/e2e/test_bucket_removal.py.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_library(fuse_shim MODULE fuse_shim.cpp)
  target_link_libraries(fuse_shim PRIVATE ptx_settings)
endif()
