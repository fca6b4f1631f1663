# This needs servers, so tests/e2e/test_contract.py runs it and CTest does not.
add_executable(contract rig.cpp source_contract_test.cpp store_contract_test.cpp)
target_link_libraries(contract PRIVATE ptx_receiver_store ptx_sender_store ptx_store_backends ptx_test_support
                                       GTest::gtest_main)
target_compile_options(contract PRIVATE -O0)
