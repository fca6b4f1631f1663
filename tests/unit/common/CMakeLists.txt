ptx_test(common
  SOURCES base_test.cpp extents_test.cpp paths_test.cpp windows_test.cpp wire_test.cpp
          "${PROJECT_SOURCE_DIR}/common/platform/windows/glob.cpp"
  USES ptx_test_support)
