# Apart from the test, so that it is optimised.
add_library(simulation STATIC world.cpp)
target_link_libraries(simulation PUBLIC ptx_sender)
ptx_test(simulation SOURCES simulation_test.cpp USES simulation)

add_library(store_simulation STATIC store/store_world.cpp)
target_link_libraries(store_simulation PUBLIC ptx_receiver_store ptx_sender_store ptx_test_support)
ptx_test(store_simulation SOURCES store/store_simulation_test.cpp USES store_simulation)
