ptx_layer(model
  SOURCES filter.cpp hash.cpp limits.cpp links.cpp listing.cpp ranges.cpp save.cpp replace_policy.cpp
          USES ptx_base xxhash_headers)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  target_sources(ptx_model PRIVATE hash_avx2.cpp)
  set_source_files_properties(hash_avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
  target_compile_definitions(ptx_model PRIVATE PTX_HASH_AVX2)
endif()
