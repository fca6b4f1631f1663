#pragma once

#include <map>
#include <mutex>
#include <unordered_map>

#include "common/fs/path.hpp"
#include "common/model/receipt.hpp"
#include "sender/store/parcel.hpp"

namespace ptx::sender {

/// The first component of a path, which decides the root that it belongs to.
inline std::string_view root_name(std::string_view path) { return fs::take_component(path); }

/// What one run has done about each path, so that a later round takes up only what is new. Thread-safe.
class UploadedFiles {
 public:
  void add(const Entry& entry, const Outcome& outcome);

  /// Nothing if the entry has not been dealt with in this version.
  [[nodiscard]] std::optional<FileStatus> status_of(const Entry& entry) const;
  /// Whether it has, and nothing new is known of its save either.
  [[nodiscard]] bool is_done(const Entry& entry) const;

  /// What is in `doubtful` counts as dealt with, but never as held.
  [[nodiscard]] Receipt receipt_for(const Listing& listing, const std::vector<bool>& doubtful) const;
  /// Covers every path of every round. It leaves out what a Meter counts.
  [[nodiscard]] Result result() const;

 private:
  struct Latest {
    Entry entry;  ///< Without its path.
    FileStatus status = FileStatus::delivered;
    bool relist = false;
  };

  mutable std::recursive_mutex mutex_;
  std::unordered_map<std::string, Latest> latest_;
  std::map<std::string, FileReport> problems_;
  std::uint64_t bytes_reused_ = 0;
};

}  // namespace ptx::sender
