#pragma once

#include "sender/source/snapshot_source.hpp"
#include "sender/store/file_delivery.hpp"
#include "sender/store/manifests.hpp"
#include "sender/store/uploaded_files.hpp"

namespace ptx::sender {

/// What a round has to do about one entry.
struct Task {
  EntryIndex index = 0;
  std::optional<store::Object> existing;  ///< What had its name as the round began.
  bool may_write = true;                  ///< If not, it can only be compared with what is there.
  /// The manifest goes on describing what was there before, unless the entry turns out to be held.
  bool spares_record = false;
  bool fills_checkpoint = false;   ///< It lies in a checkpoint that has an object for each of its files.
  std::optional<Outcome> outcome;  ///< Once it is known.
};

/// Takes the entries of one snapshot to the bucket. It only reads `manifests` and `uploaded`, which may change between
/// calls. Everything that it is given must outlive it.
class UploadPool {
 public:
  UploadPool(store::ObjectStore& store, const SendOptions& options, SnapshotSource& source, const Snapshot& snapshot,
             const Manifests& manifests, const UploadedFiles& uploaded, RoundProgress& progress);

  /// Finds out, before anything is written, what stands in the way of `work`, which is ascending. Nothing is added to
  /// a checkpoint that the bucket has in another version, since the two would pass for one.
  std::vector<Task> plan(const std::vector<EntryIndex>& work, std::size_t files_to_do);
  /// Gives the task its outcome, unless it has one. Several threads may call this at once.
  void carry_out(Task& task, const Stop& stop);

 private:
  using Inventory = std::unordered_map<std::string, store::Object>;

  std::optional<Inventory> take_inventory(std::size_t files_to_do);
  std::optional<store::Object> find_object(const Entry& entry, const std::optional<Inventory>& inventory,
                                           const Stop& stop) const;
  void for_each_checkpoint(std::span<Task> tasks, const std::function<void(Range, std::span<Task>)>& visit) const;
  void judge_access(Task& task, const Stop& stop) const;
  void keep_from_mixing(Range checkpoint, std::span<Task> tasks);
  [[nodiscard]] std::optional<Outcome> find_clash(Range checkpoint, std::span<const Task> tasks) const;
  [[nodiscard]] FileJob job_for(const Task& task, const Stop& stop) const;

  store::ObjectStore& store_;
  const SendOptions& options_;
  SnapshotSource& source_;
  const Snapshot& snapshot_;
  const Listing& listing_;
  const Manifests& manifests_;
  const UploadedFiles& uploaded_;
  RoundProgress& progress_;
};

}  // namespace ptx::sender
