#pragma once

#include <set>

#include "sender/source/snapshot_source.hpp"

namespace ptx::sender {

/// Which changes at the source an ordinary send has to follow. It covers what was listed, and the rest of any save
/// that was under way then. A later save is the next send's business. No I/O. One thread at a time.
class SendScope {
 public:
  /// What is at an entry's path now. Nothing if it has gone or the disk fails, since then no more can be learned.
  using Look = std::function<std::optional<fs::Status>(EntryIndex)>;
  /// What a file's own format said of it when it was read.
  using Format = std::function<checkpoint::Wholeness(EntryIndex)>;

  /// For a new receiver, which gets whatever has appeared since the last.
  void widen();
  [[nodiscard]] bool is_wide() const { return wide_; }
  /// Call once a snapshot has been made for that receiver.
  void narrow_again() { wide_ = false; }

  struct Doubts {
    std::vector<std::string> changed_files;
    bool has_new_names = false;

    [[nodiscard]] bool any() const { return has_new_names || !changed_files.empty(); }
  };

  /// A writer that pauses leaves a file or a folder that looks finished. So once everything has arrived, this looks
  /// again at whatever may have been in the middle of a save. It trusts the receipt only for what was declined.
  Doubts look_again(const Snapshot& snapshot, const Receipt& receipt, const Look& look, const Format& format);

  /// `listed`, with those differences in `found` that concern this send. What has gone becomes a skipped entry.
  Scan apply(const Snapshot& listed, Scan found);

 private:
  void note_saves(const Snapshot& snapshot);
  [[nodiscard]] bool is_settled(const Entry& entry, const SourceFile* file) const;
  void add_new_names(Scan& result, Scan& found, const std::vector<bool>& is_new);

  bool wide_ = false;
  std::set<std::string, std::less<>> saving_folders_;
  /// Set once everything has arrived: the files and checkpoints that have to be sent again.
  std::optional<std::set<std::string, std::less<>>> reopened_;
  unsigned times_grown_ = 0;
};

}  // namespace ptx::sender
