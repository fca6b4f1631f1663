// What the program, unlike the library, may do to its own process.
#pragma once

#include <functional>

namespace ptx::cli {

/// Makes sure that descriptors 0 to 2 are open, so that no file can take their place and be printed into. Also lifts
/// the soft limit on open files, and ignores SIGPIPE.
void prepare_process();

/// On macOS, holds off idle sleep until this process ends, if it can. Closing the lid still sleeps.
void stay_awake();

/// From now on calls `handle` on a thread of its own for each SIGINT and SIGTERM. Call it before any other thread
/// starts. A notebook's stop button may signal twice, so a repeat within a moment counts once.
void handle_interrupts(std::function<void(int signal)> handle);

}  // namespace ptx::cli
