#pragma once

namespace ptx::platform {

/// Makes a closed socket or a file size limit an error code on this thread, whatever the host program does about
/// signals.
void block_io_signals();

}  // namespace ptx::platform
