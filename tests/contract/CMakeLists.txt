# This needs servers, so tests/e2e/test_contract.py runs it and CTest does not.
add_executable(source_contract rig.cpp source_contract_test.cpp)
target_link_libraries(source_contract PRIVATE ptx_receiver_gcs ptx_sender_store ptx_test_support GTest::gtest_main)
target_compile_options(source_contract PRIVATE -O0)
