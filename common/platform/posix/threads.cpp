#include "common/platform/threads.hpp"

#include <pthread.h>

#include <csignal>

namespace ptx::platform {

void block_io_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  sigaddset(&signals, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace ptx::platform
