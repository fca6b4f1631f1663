ptx_layer(crypto SOURCES code.cpp file_digest.cpp primitives.cpp USES ptx_base OpenSSL::Crypto)
