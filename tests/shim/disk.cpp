#include "tests/shim/disk.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <list>

namespace ptx::shim {
namespace {

std::string setting(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): ptx never sets a variable
  return value == nullptr ? "" : value;
}

/// Has an effect on the `first` to `last` of those `calls` whose path ends with `ending`.
struct Rule {
  std::string calls;
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  std::string effect;  ///< "fail" with errno `amount`, "sleep" for `amount` microseconds, or "kill".
  int amount = 0;
  std::string ending;
  std::atomic<std::uint64_t> seen = 0;
};

struct Disk {
  Disk() {
    std::istringstream lines(setting("PTX_SHIM_RULES"));
    for (std::string line; std::getline(lines, line);) {
      Rule& rule = rules.emplace_back();
      std::istringstream(line) >> rule.calls >> rule.first >> rule.last >> rule.effect >> rule.amount >> rule.ending;
      rule.calls = "," + rule.calls + ",";
    }
  }

  std::string root = setting("PTX_SHIM_ROOT");
  std::string hits = setting("PTX_SHIM_HITS");
  std::string journal = setting("PTX_SHIM_JOURNAL");
  std::string free_bytes = setting("PTX_SHIM_FREE_BYTES");
  bool folds_names = !setting("PTX_SHIM_FOLD_NAMES").empty();
  std::list<Rule> rules;
  std::mutex changing;
};

/// Never destroyed, as calls can come during exit.
Disk& disk() {
  static Disk& instance = *new Disk;
  return instance;
}

/// The shim's own calls go straight to the kernel, so that they do not come back to it.
int open_directly(int folder, const char* name, int flags) {
  return static_cast<int>(::syscall(SYS_openat, folder, name, flags | O_CLOEXEC, 0600));
}

void append_line(const std::string& file, const std::string& text) {
  const std::string line = text + "\n";
  const int descriptor = open_directly(AT_FDCWD, file.c_str(), O_WRONLY | O_APPEND | O_CREAT);
  if (::write(descriptor, line.data(), line.size()) != static_cast<ssize_t>(line.size())) std::abort();
  close_directly(descriptor);
}

/// Folds ASCII case, and composes the one accented letter that the tests use.
std::string folded(std::string name) {
  for (char& letter : name) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  constexpr std::string_view kDecomposed = "e\u0301";
  if (const std::size_t at = name.find(kDecomposed); at != std::string::npos) {
    name.replace(at, kDecomposed.size(), "\u00E9");
  }
  return name;
}

}  // namespace

int close_directly(int descriptor) { return static_cast<int>(::syscall(SYS_close, descriptor)); }

std::string path_of(int descriptor, std::string_view name) {
  if (name.starts_with('/')) return std::string(name);
  const std::string link = descriptor == AT_FDCWD ? "/proc/self/cwd" : "/proc/self/fd/" + std::to_string(descriptor);
  std::array<char, PATH_MAX> target{};
  if (::readlink(link.c_str(), target.data(), target.size() - 1) < 0) return {};
  return name.empty() ? target.data() : target.data() + ("/" + std::string(name));
}

bool covers(const std::string& path) { return (path + "/").starts_with(disk().root + "/"); }

bool fails(std::string_view call, const std::string& path) {
  if (!covers(path)) return false;
  const std::string listed = "," + std::string(call) + ",";
  for (Rule& rule : disk().rules) {
    if (rule.calls.find(listed) == std::string::npos || !path.ends_with(rule.ending)) continue;
    const std::uint64_t number = ++rule.seen;
    if (number < rule.first || number > rule.last) continue;
    append_line(disk().hits, rule.effect + " " + std::string(call));
    if (rule.effect == "kill") {
      const Change none_is_half_recorded(path);
      ::raise(SIGKILL);
    }
    if (rule.effect == "fail") {
      errno = rule.amount;
      return true;
    }
    ::usleep(rule.amount);
  }
  return false;
}

std::string stored_name(int folder, const char* name) {
  if (!disk().folds_names || !covers(path_of(folder))) return name;
  const int descriptor = open_directly(folder, ".", O_RDONLY | O_DIRECTORY);
  std::string stored = name;
  alignas(dirent64) std::array<char, 8192> entries{};
  for (ssize_t size = 0; (size = ::getdents64(descriptor, entries.data(), entries.size())) > 0;) {
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&entries[at]);
      if (folded(entry->d_name) == folded(name)) stored = entry->d_name;
      at += entry->d_reclen;
    }
  }
  close_directly(descriptor);
  return stored;
}

std::optional<std::uint64_t> free_bytes() {
  return disk().free_bytes.empty() ? std::nullopt : std::optional(std::stoull(disk().free_bytes));
}

std::uint64_t inode_of(int descriptor, const std::string& name) {
  const int saved = errno;
  struct statx status{};
  ::statx(descriptor, name.c_str(), AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, STATX_INO, &status);
  errno = saved;
  return status.stx_ino;
}

std::string hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) {
    text += kDigits[byte / 16];
    text += kDigits[byte % 16];
  }
  return text;
}

Change::Change(const std::string& path) {
  if (!disk().journal.empty() && covers(path)) turn_ = std::unique_lock(disk().changing);
}

void Change::append(const std::string& line) { append_line(disk().journal, line); }

}  // namespace ptx::shim
