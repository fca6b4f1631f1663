// What the program, unlike the library, may do to its own process.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace ptx::platform {

/// Makes sure that descriptors 0 to 2 are open, so that no file can take their place and be printed into. Also lifts
/// the soft limit on open files, and ignores SIGPIPE.
void prepare_process();

/// Lifts the soft limit on open files to `count`, or as near to it as the system allows.
void allow_open_files(std::size_t count);

/// The words after the program's name. On Windows those that main() gets have lost letters, and these are UTF-8.
std::vector<std::string> command_line(int argc, const char* const* argv);

/// On macOS and Windows, holds off idle sleep until this process ends, if it can. Closing the lid still sleeps.
void stay_awake();

/// From now on calls `handle` on a thread of its own for each SIGINT and SIGTERM. Call it before any other thread
/// starts. A notebook's stop button may signal twice, so a repeat within a moment counts once.
/// On Windows, Ctrl-C and Ctrl-Break count as SIGINT. So does each release of the semaphore Local\ptx-interrupt-PID,
/// which is how the Python package reaches a process that shares no console with it.
void handle_interrupts(std::function<void(int signal)> handle);

}  // namespace ptx::platform
