#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/fs/confined.hpp"

namespace ptx::receiver {

/// One file, or several that are read as if they had been joined. Only one is open at a time. One thread at a time.
class JoinedFile {
 public:
  /// `root` must outlive it. Throws Malformed if one of the paths has no file.
  JoinedFile(const fs::Directory& root, std::vector<std::string> paths);

  [[nodiscard]] const std::vector<std::string>& paths() const { return paths_; }
  [[nodiscard]] std::uint64_t size() const { return ends_.back(); }
  /// Returns fewer bytes than asked for only at the end.
  std::size_t read_at(std::uint64_t offset, MutableByteView into);
  /// Throws Malformed if any of the files was written to since this was made.
  void require_unchanged();

 private:
  fs::Confined tree_;
  std::vector<std::string> paths_;
  std::vector<fs::Status> statuses_;
  std::vector<std::uint64_t> ends_;
  std::optional<fs::File> open_;
  std::size_t open_index_ = 0;
};

/// Throws Malformed, for an archive that is not what it was a moment ago.
[[noreturn]] void refuse_changed_archive();

}  // namespace ptx::receiver
