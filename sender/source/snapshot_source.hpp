// What a sender offers, whichever way it travels.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "common/model/receipt.hpp"
#include "sender/source/scan.hpp"

namespace ptx::sender {

/// A listing, and the files behind it.
struct Snapshot {
  Listing listing;
  std::vector<std::shared_ptr<SourceFile>> files;  ///< Beside the listing's entries; null for all but files.
  std::int64_t listed_at_ns = 0;                   ///< On the clock that dates files.
  /// Set for one part of a copy between stores: the folder below the destination where its paths start.
  std::optional<std::string> copy_folder;
  /// For a copy: whether its source has nothing at a path, whatever the filters.
  std::function<bool(std::string_view)> source_lacks;

  /// The entries that were skipped, or that have turned out to be unreadable, apart from those that the
  /// receipt says are held or unwanted.
  [[nodiscard]] std::vector<FileReport> problems(const Receipt& receipt = {}) const;
  [[nodiscard]] std::unordered_map<std::string_view, EntryIndex> by_path() const;
  /// Whether the reader of some file has met trouble of this kind.
  [[nodiscard]] bool has_trouble(bool Trouble::* kind) const;
};

/// A source of snapshots: one set of files, or a folder that is being watched. Thread-safe.
class SnapshotSource {
 public:
  virtual ~SnapshotSource() = default;

  /// The files as they are now: the same object as last time if nothing has changed. A source whose phase is
  /// `watching` answers at once, so it can be polled. Any other may take seconds.
  virtual std::shared_ptr<const Snapshot> latest(const Stop& stop) = 0;
  /// Call when a receiver starts, so that the next snapshot takes in whatever has appeared since the last.
  virtual void look_for_more() {}
  /// Ask before a transfer ends, after acknowledge(). True if some of what the destination holds is not what the source
  /// came to rest with. latest() then offers the newer version, or names it.
  virtual bool disowns(const Snapshot& snapshot, const Receipt& receipt, const Stop& stop) = 0;
  /// Call before reading a file's payload.
  virtual void will_send(const Snapshot& snapshot, EntryIndex entry) = 0;
  /// Passes on what the destination holds of a snapshot. A watch may delete what `receipt.held` names.
  virtual void acknowledge(const Snapshot& snapshot, const Receipt& receipt) = 0;
  /// Set while a watch has nothing left to deliver, to what it is waiting for, if anything.
  [[nodiscard]] virtual std::optional<Problem> idle_reason() const { return std::nullopt; }
};

}  // namespace ptx::sender
