ptx_layer(checkpoint
  SOURCES gguf.cpp layout.cpp markers.cpp name_patterns.cpp notes.cpp pickle_names.cpp runs.cpp safetensors.cpp
          step.cpp tensor_pairs.cpp tensors.cpp wholeness.cpp zip.cpp
  USES ptx_model)
target_link_libraries(ptx_checkpoint PRIVATE nlohmann_json::nlohmann_json)
