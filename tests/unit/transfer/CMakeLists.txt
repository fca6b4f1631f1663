ptx_test(transfer SOURCES bad_link_test.cpp hostile_sender_test.cpp changing_source_test.cpp reuse_test.cpp planning_test.cpp
                          base_choice_test.cpp bases_test.cpp governor_test.cpp
         USES ptx_test_support)
