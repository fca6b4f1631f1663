ptx_layer(wire SOURCES extents.cpp frame.cpp reply.cpp request.cpp USES ptx_base ptx_codec ptx_crypto ptx_model)
