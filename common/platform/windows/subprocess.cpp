#include "common/platform/subprocess.hpp"

#include <array>

#include "common/platform/windows/handles.hpp"
#include "common/platform/windows/system_call.hpp"

namespace ptx::platform {
namespace {

/// Starts it in `job`, with no console, nothing to read and `output` as its stdout. cmd.exe looks in its working folder
/// first, so it gets one that no transfer has written to.
std::optional<fs::File> spawn(const std::string& command, const fs::File& job, const fs::File& output) {
  const std::wstring system = text_from(::GetSystemDirectoryW);
  std::wstring line = L"cmd.exe /d /s /c \"" + to_wide(command) + L" <NUL 2>NUL\"";
  ::SetHandleInformation(handle_of(output), HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
  STARTUPINFOW startup{.cb = sizeof startup, .dwFlags = STARTF_USESTDHANDLES, .hStdOutput = handle_of(output)};
  PROCESS_INFORMATION child{};
  if (::CreateProcessW((system + L"\\cmd.exe").c_str(), line.data(), nullptr, nullptr, TRUE,
                       CREATE_NO_WINDOW | CREATE_SUSPENDED, nullptr, system.c_str(), &startup, &child) == FALSE) {
    return std::nullopt;
  }
  ::AssignProcessToJobObject(handle_of(job), child.hProcess);
  ::ResumeThread(child.hThread);
  ::CloseHandle(child.hThread);
  return fs::file_of(child.hProcess, "a command");
}

/// Appends what the pipe holds now.
void drain(const fs::File& pipe, std::string& text) {
  DWORD count = 0;
  if (::PeekNamedPipe(handle_of(pipe), nullptr, 0, nullptr, &count, nullptr) == FALSE || count == 0) return;
  std::string more(count, '\0');
  if (::ReadFile(handle_of(pipe), more.data(), count, &count, nullptr) != FALSE) text.append(more, 0, count);
}

}  // namespace

std::optional<std::string> output_of(const std::string& command, Duration patience, std::size_t most_bytes,
                                     const Stop& stop) {
  std::array<HANDLE, 2> ends{};
  if (::CreatePipe(ends.data(), &ends[1], nullptr, 0) == FALSE) fs::fail(::GetLastError(), "run", "a command");
  const fs::File input = fs::file_of(ends[0], "a command");
  const fs::File job = fs::file_of(::CreateJobObjectW(nullptr, nullptr), "a command");
  const std::optional<fs::File> child = spawn(command, job, fs::file_of(ends[1], "a command"));
  if (!child) return std::nullopt;

  const Instant deadline = std::chrono::steady_clock::now() + patience;
  std::string text;
  bool has_ended = false;
  while (!has_ended && !stop.requested() && std::chrono::steady_clock::now() < deadline && text.size() < most_bytes) {
    has_ended = ::WaitForSingleObject(handle_of(*child), 100) == WAIT_OBJECT_0;
    drain(input, text);
  }
  if (!has_ended) ::TerminateJobObject(handle_of(job), 1);
  stop.check();
  DWORD status = 1;
  ::GetExitCodeProcess(handle_of(*child), &status);
  return has_ended && status == 0 && text.size() < most_bytes ? std::optional(text) : std::nullopt;
}

}  // namespace ptx::platform
