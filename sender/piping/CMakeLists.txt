ptx_layer(sender_piping
  SOURCES base_maps.cpp chunk_coder.cpp offer.cpp
          compression_governor.cpp reply_pipe.cpp request_listener.cpp responder.cpp send_by_code.cpp worker_pool.cpp
  USES ptx_piping ptx_sender ptx_wire)
