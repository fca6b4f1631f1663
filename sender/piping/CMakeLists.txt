ptx_layer(sender_piping
  SOURCES compression_governor.cpp reply_pipe.cpp request_listener.cpp responder.cpp send_by_code.cpp worker_pool.cpp
  USES ptx_piping ptx_sender ptx_wire)
