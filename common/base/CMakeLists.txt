ptx_layer(base SOURCES backoff.cpp binary.cpp codes.cpp meter.cpp patience.cpp problem.cpp rate_limiter.cpp retry.cpp
                       session.cpp stop.cpp text.cpp thread_group.cpp
               USES ptx_platform)
