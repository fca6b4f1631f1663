add_custom_target(fuzzers)

# ptx_fuzzer(NAME layer...) declares the libFuzzer program NAME_fuzzer. Other presets leave it unbuilt, and still give
# clang-tidy its compile command.
function(ptx_fuzzer name)
  add_executable(${name}_fuzzer EXCLUDE_FROM_ALL ${name}_fuzzer.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE ${ARGN})
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name}_fuzzer)
endfunction()

ptx_fuzzer(checkpoint ptx_checkpoint)
ptx_fuzzer(code ptx_crypto)
ptx_fuzzer(codec ptx_codec)
ptx_fuzzer(extents ptx_wire)
if(PTX_BUILD_RELAY)
  ptx_fuzzer(http ptx_plain ptx_relay_syntax)
endif()
ptx_fuzzer(listing ptx_model)
ptx_fuzzer(store ptx_receiver_store ptx_store_backends)
ptx_fuzzer(reply ptx_wire)
ptx_fuzzer(request ptx_wire)
ptx_fuzzer(tensors ptx_checkpoint)
