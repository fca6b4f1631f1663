ptx_test(checkpoint
  SOURCES declare_test.cpp layout_test.cpp renaming_test.cpp retention_test.cpp table_test.cpp tensors_test.cpp
          tracker_test.cpp wholeness_test.cpp
  USES ptx_sender)
