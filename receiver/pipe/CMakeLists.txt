ptx_layer(receiver_pipe SOURCES file_ends.cpp ordered_fetch.cpp receive_to_output.cpp standard_output.cpp USES ptx_receiver)
