ptx_test(relay SOURCES connection_test.cpp parsing_test.cpp path_table_test.cpp USES ptx_relay)
