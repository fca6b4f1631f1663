# Apart from the test, so that it is optimised.
add_library(simulation STATIC world.cpp)
target_link_libraries(simulation PUBLIC ptx_sender)
ptx_test(simulation SOURCES simulation_test.cpp USES simulation)
