#include "common/platform/environment.hpp"

#include "common/platform/paths.hpp"
#include "common/platform/windows/system_call.hpp"

namespace ptx::platform {

std::string environment(const char* name) {
  const std::wstring wide = to_wide(name);
  return to_utf8(
      text_from([&](wchar_t* buffer, DWORD size) { return ::GetEnvironmentVariableW(wide.c_str(), buffer, size); }));
}

std::string home_folder() { return path_from_user(environment("USERPROFILE")); }

std::string application_folder(const char* /*in_home*/, const char* on_windows) {
  return path_from_user(environment(on_windows));
}

std::string usual_temporary_folder() {
  return path_from_user(to_utf8(text_from([](wchar_t* buffer, DWORD size) { return ::GetTempPathW(size, buffer); })));
}

}  // namespace ptx::platform
