// Open files. common/platform/ has the system calls behind this and directory.hpp.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/bytes.hpp"
#include "ptx/ptx.hpp"

namespace ptx::fs {

/// The system's words for an errno.
std::string describe_error(int code);

/// A failed system call, as "cannot ACTION 'PATH': REASON".
class SystemError : public Error {
 public:
  SystemError(int code, std::string_view action, std::string_view path);

  [[nodiscard]] int number() const { return code_; }
  /// The system's own words, without the path.
  [[nodiscard]] std::string reason() const { return describe_error(code_); }
  /// The path does not exist, or something on the way to it is no folder.
  [[nodiscard]] bool is_absence() const;
  /// The disk or the quota on it is used up.
  [[nodiscard]] bool is_disk_full() const;
  /// The disk is full, read-only or failing, so other files would fare no better.
  [[nodiscard]] bool is_disk_trouble() const;
  /// A network mount may answer properly next time.
  [[nodiscard]] bool may_pass() const;

 private:
  int code_;
};

enum class Kind : std::uint8_t { file, directory, link, other };

struct Status {
  std::uint64_t size = 0;
  std::uint64_t allocated = 0;  ///< Bytes of disk in use, which is less than `size` where there are holes.
  std::int64_t mtime_ns = 0;
  std::int64_t ctime_ns = 0;
  std::uint64_t inode = 0;
  std::uint32_t links = 0;
  std::uint16_t mode = 0;  ///< The nine permission bits.
  Kind kind = Kind::other;

  /// Whether nothing suggests a write since `earlier`. This is a reason to look again, never proof of content.
  [[nodiscard]] bool unchanged_since(const Status& earlier) const;
};

enum class Lock { taken, busy, unsupported };

/// An open descriptor. The const methods may run on several threads at once. Failures throw SystemError.
class File {
 public:
  /// Takes over `descriptor`. `name` is for messages.
  File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  /// Opens a path that the user chose, following links. Never blocks on a FIFO.
  static File open_to_read(const std::string& path);

  /// A private file in `folder` that has no name, so that it goes with its descriptor however the process ends.
  static File create_unnamed(const std::string& folder);

  /// Returns fewer bytes than asked for only at the end of the file.
  [[nodiscard]] std::size_t read_at(std::uint64_t offset, MutableByteView into) const;
  /// Reads a file that is known to be small, and refuses one that is longer than `most`.
  [[nodiscard]] std::string read_all(std::size_t most) const;
  void write_at(std::uint64_t offset, ByteView bytes) const;
  void truncate(std::uint64_t size) const;
  [[nodiscard]] Status status() const;
  /// Whether the disk knows of a part that takes no space.
  [[nodiscard]] bool has_holes() const;

  /// These return false if the disk refuses, for whatever reason: the contents are good without them.
  [[nodiscard]] bool set_mode(std::uint16_t mode) const;
  [[nodiscard]] bool set_mtime(std::int64_t mtime_ns) const;
  /// Makes this a copy that shares the blocks of `original`, and returns false if the disk cannot.
  [[nodiscard]] bool reflink(const File& original) const;
  /// An exclusive lock that lasts until the file is closed.
  [[nodiscard]] Lock try_lock() const;

  /// Hints that a range can go to the disk now, which leaves sync() little to do.
  void start_writeback(std::uint64_t offset, std::uint64_t size) const;
  /// Hands the data to the disk. Directory::flush_disk() then makes it outlive a power cut.
  void sync() const;
  /// Unlike the destructor this reports failure, which is how some mounts report a lost write.
  void close();

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  int descriptor_;
  std::string name_;
};

// Paths that the user chose.

/// Follows links. Nothing if the path leads nowhere.
std::optional<Status> status_of(const std::string& path);
/// The start of `path` that is a link to nothing, if there is one.
std::optional<std::string> dangling_link_in(const std::string& path);
/// Whether a link is neither this user's nor that of whoever owns `target`. Someone may then have put it there to get
/// at a file that only this user can read.
bool is_strangers_link(const std::string& link, const std::string& target);
/// The absolute path without links, "." or "..". Nothing if the path leads nowhere.
std::optional<std::string> resolve(const std::string& path);
/// resolve() for as much of an absolute path as exists, with the rest as it is.
std::string resolve_existing_part(const std::string& path);

}  // namespace ptx::fs
