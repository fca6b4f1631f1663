ptx_test(cli SOURCES cli_test.cpp typing_test.cpp USES ptx_cli ptx_test_support)
