// The environment and the user's folders. All text is UTF-8, and folders have '/' between their components.
#pragma once

#include <string>

namespace ptx::platform {

/// The variable's value, or "" if it is not set.
std::string environment(const char* name);

/// Empty if it is not known.
std::string home_folder();
/// Where a program keeps files of its own: `in_home` within the home folder, or on Windows the folder that the variable
/// `on_windows` names. Empty if it is not known.
std::string application_folder(const char* in_home, const char* on_windows);
/// One for large files, so not /tmp, which is often memory.
std::string usual_temporary_folder();

}  // namespace ptx::platform
