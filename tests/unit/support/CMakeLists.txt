ptx_layer(test_support SOURCES files.cpp memory_link.cpp USES ptx_receiver ptx_sender_piping)
target_compile_options(ptx_test_support PRIVATE -O0)
set_source_files_properties(files.cpp PROPERTIES COMPILE_DEFINITIONS PTX_GOLDEN="${PROJECT_SOURCE_DIR}/tests/golden")
