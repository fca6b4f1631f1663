ptx_test(checkpoint SOURCES layout_test.cpp runs_test.cpp tensors_test.cpp tracker_test.cpp wholeness_test.cpp USES ptx_sender)
