// The disk that the shim pretends to be. Environment variables describe it, and shim.py sets them.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

namespace ptx::shim {

/// Closes without coming back to the shim.
int close_directly(int descriptor);

/// The absolute path of an open file, or of `name` in an open folder.
std::string path_of(int descriptor, std::string_view name = {});
/// Whether the path is on the pretended disk. Calls on other paths pass untouched.
bool covers(const std::string& path);

/// Applies the rules that match this call, which may sleep or kill. Returns true, with errno set, if it must fail.
bool fails(std::string_view call, const std::string& path);
/// The spelling under which `folder` holds `name`, if the disk folds names, and otherwise `name`.
std::string stored_name(int folder, const char* name);
/// What the disk claims to have free, if it is to lie.
std::optional<std::uint64_t> free_bytes();

/// The inode number of an open file, or of `name` in an open folder. 0 if there is none. Keeps errno.
std::uint64_t inode_of(int descriptor, const std::string& name = {});
std::string hex(std::string_view bytes);

/// One change to the disk. Changes wait for each other, so the journal has them in their true order.
class Change {
 public:
  explicit Change(const std::string& path);

  /// Appends a line of the journal, if one is kept.
  template <typename... Fields>
  void record(const Fields&... fields) const {
    if (!turn_) return;
    std::ostringstream line;
    ((line << fields << ' '), ...);
    append(line.str());
  }

 private:
  static void append(const std::string& line);

  std::unique_lock<std::mutex> turn_;
};

}  // namespace ptx::shim
