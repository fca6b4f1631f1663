ptx_test(plain SOURCES archive_names_test.cpp archive_reading_test.cpp sending_test.cpp
  USES ptx_receiver_plain ptx_sender_plain)
