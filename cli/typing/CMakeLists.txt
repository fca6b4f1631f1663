ptx_layer(typing SOURCES addresses.cpp nearest.cpp paths.cpp secrets.cpp USES ptx_base ptx_crypto ptx_http ptx_store_backends)
