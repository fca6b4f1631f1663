#pragma once

#include <functional>
#include <set>
#include <vector>

#include "common/checkpoint/markers.hpp"
#include "common/fs/confined.hpp"
#include "common/model/listing.hpp"
#include "receiver/disk/committer.hpp"
#include "receiver/disk/link_targets.hpp"
#include "receiver/extract/incoming_file.hpp"
#include "receiver/extract/scratch.hpp"

namespace ptx::receiver {

/// A listing's entries, built up in .ptx-partial under their own paths and published only at the end. The stage is on
/// the destination's disk, so two names that this disk takes for one meet there, before either replaces anything.
/// A fault that concerns one entry is reported for it; trouble with the disk is thrown.
class StagedTree {
 public:
  /// What lies at `archive_paths` is never replaced. The references must outlive this.
  StagedTree(const Listing& listing, const std::vector<std::string>& archive_paths, const Destination& destination,
             Session& session);

  /// `fill` writes the file's bytes. It is not called if they are not needed.
  void stage_file(EntryIndex index, std::uint64_t disk_bytes, const std::function<void(IncomingFile&)>& fill);
  /// For all but files.
  void stage_other(EntryIndex index);
  /// Syncs what is staged, moves it into place and reports every file. Returns the problems.
  std::vector<FileReport> publish();

 private:
  struct Outcome {
    FileStatus status = FileStatus::delivered;
    Problem problem;
  };

  void guarded(EntryIndex index, const std::function<void()>& work);
  [[nodiscard]] bool is_in_the_way(EntryIndex index);
  void stage_link(EntryIndex index);
  void place(EntryIndex index);
  void hold_back_files_of(const checkpoint::Marker& marker);
  void withdraw(const checkpoint::Marker& marker);
  void set_aside_strays(const checkpoint::Marker& marker);
  [[nodiscard]] std::optional<EntryIndex> find_failure(const checkpoint::Marker& marker) const;
  void place_last(const checkpoint::Marker& marker);
  void place_all();

  const Listing& listing_;
  std::set<std::string> archive_paths_;
  const Destination& destination_;
  Session& session_;
  Scratch scratch_;
  fs::Confined stage_;
  fs::Confined tree_;
  Aliases aliases_;
  Committer committer_;
  LinkTargets links_;
  std::vector<Place> places_;
  std::vector<Outcome> outcomes_;
};

}  // namespace ptx::receiver
