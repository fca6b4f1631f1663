#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/fs/file.hpp"
#include "common/fs/path.hpp"

namespace ptx::fs {

enum class Access { read, write, write_or_create };
enum class IfPresent { refuse, replace };

struct LinkTarget {
  std::string text;
  bool is_folder = false;  ///< Windows has one kind of link for folders, and one for files.
};

/// A held directory handle. Every `name` is one path component, and no method follows a link, so nothing done through
/// a Directory can reach outside it. Thread-safe. Failures throw SystemError.
class Directory {
 public:
  /// Opens a path that the user chose, following links.
  static Directory open(const std::string& path);
  /// The same, after making whatever is missing of it.
  static Directory create(const std::string& path, std::uint16_t mode = 0777);

  /// From now on, this folder and those reached from it take each name as windows_name() of it. Not thread-safe.
  void substitute_names() { substitutes_ = true; }
  /// What `name` is called on the disk, and so in names().
  [[nodiscard]] std::string stored_name(std::string_view name) const;

  [[nodiscard]] Directory child(std::string_view name) const;
  /// Makes the folder unless something has that name, and returns whether it did. The umask applies.
  bool make_child(std::string_view name, std::uint16_t mode) const;
  /// A new file is private to its owner.
  [[nodiscard]] File open_file(std::string_view name, Access access) const;
  /// Returns nothing if no regular file has that name.
  [[nodiscard]] std::optional<File> find_file(std::string_view name) const;

  /// Without "." and "..". Throws rather than return a list that an error cut short.
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] std::optional<Status> status(std::string_view name) const;
  [[nodiscard]] bool can_read(std::string_view name) const;
  [[nodiscard]] std::string read_link(std::string_view name) const;
  /// For a folder that takes files. Returns false where no such link can be made.
  [[nodiscard]] bool make_link(std::string_view name, const LinkTarget& target, std::int64_t mtime_ns) const;

  /// Atomic. Returns false if `new_name` exists and may not be replaced.
  bool rename(std::string_view name, const Directory& to, std::string_view new_name, IfPresent if_present) const;
  /// The errno that a rename from `other` into this folder is sure to meet, such as EACCES or EXDEV, or else 0.
  [[nodiscard]] int refusal_to_take_from(const Directory& other) const;
  /// Removes a file or link, if it is there.
  void remove(std::string_view name) const;
  /// Returns false if the folder is not there, or holds something.
  bool remove_if_empty(std::string_view name) const;

  /// Nothing if the disk does not say.
  [[nodiscard]] std::optional<std::uint64_t> free_space() const;
  /// Syncs every file and folder on this disk in one call, and throws if any write since this folder was opened has
  /// failed. Returns false where such a failure could go unreported, and each must be synced by itself.
  [[nodiscard]] bool sync_whole_disk() const;
  /// Empties the drive's own cache, on systems where File::sync() does not.
  void flush_disk() const;

  /// Sets the nine permission bits, and keeps setgid and sticky. Returns false if the disk refuses.
  [[nodiscard]] bool set_mode(std::uint16_t mode) const;
  /// The folder itself: its status, time and sync.
  [[nodiscard]] const File& handle() const { return handle_; }
  /// For messages.
  [[nodiscard]] std::string path_of(std::string_view name) const { return join(handle_.name(), name); }

 private:
  explicit Directory(File handle, bool substitutes = false) : handle_(std::move(handle)), substitutes_(substitutes) {}

  File handle_;
  bool substitutes_;
};

}  // namespace ptx::fs
