ptx_layer(checkpoint
  SOURCES arrival_order.cpp declare.cpp find_saves.cpp gguf.cpp layout.cpp markers.cpp name.cpp name_patterns.cpp
          pickle_names.cpp retention.cpp safetensors.cpp save_folders.cpp selection.cpp table.cpp tensor_pairs.cpp
          tensors.cpp wholeness.cpp zip.cpp
  USES ptx_model)
target_link_libraries(ptx_checkpoint PRIVATE nlohmann_json::nlohmann_json)
