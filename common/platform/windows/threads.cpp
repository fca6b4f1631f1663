#include "common/platform/threads.hpp"

namespace ptx::platform {

void block_io_signals() {}

}  // namespace ptx::platform
