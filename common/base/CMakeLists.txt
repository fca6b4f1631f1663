ptx_layer(base SOURCES backoff.cpp binary.cpp meter.cpp patience.cpp rate_limiter.cpp retry.cpp session.cpp stop.cpp
                       text.cpp thread_group.cpp
               USES ptx_platform)
