ptx_test(common SOURCES base_test.cpp extents_test.cpp paths_test.cpp wire_test.cpp USES ptx_test_support)
