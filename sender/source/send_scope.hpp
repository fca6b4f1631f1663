#pragma once

#include <set>

#include "sender/source/snapshot_source.hpp"

namespace ptx::sender {

/// Which part of the source an ordinary send covers: what was listed, and the rest of any save that was under way then.
/// A later save is the next send's business. No I/O. One thread at a time.
class SendScope {
 public:
  /// What a file's own format said of it when it was read.
  using Format = std::function<checkpoint::Wholeness(EntryIndex)>;

  /// For a new receiver, which gets whatever has appeared since the last.
  void widen();
  [[nodiscard]] bool is_wide() const { return wide_; }
  /// Call once a snapshot has been made for that receiver.
  void narrow_again() { wide_ = false; }

  /// Call once everything has arrived. From then on it covers only the files and folders that may have been in the
  /// middle of a save, and it returns those. It trusts the receipt only for what was declined.
  std::vector<EntryIndex> narrow_to_saves(const Snapshot& snapshot, const Receipt& receipt, const Format& format);

  /// `listed`, with those differences in `found` that concern this send. What has gone becomes a skipped entry.
  Scan apply(const Snapshot& listed, Scan found);

 private:
  void note_saves(const Snapshot& snapshot);
  [[nodiscard]] bool is_settled(const Entry& entry, const std::shared_ptr<SourceFile>& file, bool is_gone) const;
  void add_new_names(const Snapshot& listed, Scan& result, Scan& found, const std::vector<bool>& is_new);

  bool wide_ = false;
  std::set<std::string, std::less<>> saving_folders_;
  std::vector<std::shared_ptr<SourceFile>> settled_;  ///< Sorted. The versions that stand, whatever comes after them.
  unsigned arrivals_ = 0;
};

}  // namespace ptx::sender
