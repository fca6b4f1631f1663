ptx_layer(sender_watch
  SOURCES removals.cpp remover.cpp tracker.cpp trainer.cpp tripwire.cpp unit.cpp watch_supply.cpp
  USES ptx_sender)
target_link_libraries(ptx_sender_watch PRIVATE nlohmann_json::nlohmann_json)
