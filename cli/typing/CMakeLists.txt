ptx_layer(typing
  SOURCES addresses.cpp flags.cpp line.cpp nearest.cpp paths.cpp review.cpp source.cpp
  USES ptx_base ptx_crypto ptx_http)
