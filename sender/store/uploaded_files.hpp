#pragma once

#include <map>
#include <unordered_map>

#include "common/model/receipt.hpp"
#include "sender/store/bookkeeping.hpp"

namespace ptx::sender {

/// What one run has done about each path, so that a later round takes up only what is new. The const methods may run on
/// several threads at once.
class UploadedFiles {
 public:
  /// The latest version of a file that this run found in the bucket, put there or saved a copy of.
  struct OwnVersion {
    store::Version version;
  };

  void add(const Entry& entry, const Outcome& outcome);

  /// Nothing if the entry still has to be dealt with as it is listed.
  [[nodiscard]] std::optional<FileStatus> status_of(const Entry& entry) const;
  [[nodiscard]] OwnVersion own_version_of(const std::string& path) const;

  /// What is in `doubtful` counts as dealt with, but never as held.
  [[nodiscard]] Receipt receipt_for(const Listing& listing, const Ranges& doubtful) const;
  /// Covers every path of every round. It leaves out what a Meter counts.
  [[nodiscard]] Result result() const;

 private:
  struct Latest {
    std::uint32_t revision = 0;
    EntryKind kind = EntryKind::file;
    FileStatus status = FileStatus::delivered;
    bool relist = false;
    std::uint64_t size = 0;
    OwnVersion own;
  };

  std::unordered_map<std::string, Latest> latest_;
  std::map<std::string, FileReport> problems_;
  std::uint64_t bytes_reused_ = 0;
};

}  // namespace ptx::sender
