#include "common/platform/process.hpp"

#include <climits>
#include <csignal>
#include <thread>

#include "common/platform/windows/system_call.hpp"
// After windows.h.
#include <shellapi.h>

namespace ptx::platform {
namespace {

/// Whichever of ptx and its parent asks first makes it, so no interrupt comes too early.
HANDLE interrupts() {
  static HANDLE semaphore = ::CreateSemaphoreW(
      nullptr, 0, LONG_MAX, (L"Local\\ptx-interrupt-" + std::to_wstring(::GetCurrentProcessId())).c_str());
  return semaphore;
}

/// A window that is closed ends the process as a kill does, which loses nothing.
BOOL WINAPI on_console_event(DWORD event) {
  return (event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT) ? ::ReleaseSemaphore(interrupts(), 1, nullptr) : FALSE;
}

}  // namespace

/// A drive with no disk in it is then an error, and no dialog.
void prepare_process() { ::SetErrorMode(SEM_FAILCRITICALERRORS); }

void allow_open_files(std::size_t /*count*/) {}

std::vector<std::string> command_line(int /*argc*/, const char* const* /*argv*/) {
  int count = 0;
  wchar_t** wide = ::CommandLineToArgvW(::GetCommandLineW(), &count);
  std::vector<std::string> words;
  for (int i = 1; i < count; ++i) words.push_back(to_utf8(wide[i]));
  ::LocalFree(static_cast<void*>(wide));
  return words;
}

void stay_awake() { ::SetThreadExecutionState(ES_CONTINUOUS | ES_SYSTEM_REQUIRED); }

void handle_interrupts(std::function<void(int signal)> handle) {
  ::SetConsoleCtrlHandler(on_console_event, TRUE);
  std::thread([handle = std::move(handle)] {
    while (::WaitForSingleObject(interrupts(), INFINITE) == WAIT_OBJECT_0) handle(SIGINT);
  }).detach();
}

}  // namespace ptx::platform
