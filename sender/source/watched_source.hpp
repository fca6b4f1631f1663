#pragma once

#include <mutex>

#include "common/base/thread_group.hpp"
#include "sender/removal/remover.hpp"
#include "sender/source/change_probe.hpp"

namespace ptx::sender {

/// A folder that a trainer is writing to. A thread polls it, since network mounts give no events, and nothing is ever
/// written inside it. Control::finish() brings on a last round.
class WatchedSource final : public SnapshotSource {
 public:
  /// Makes the first scan. `options.watch` must be set.
  WatchedSource(std::vector<Root> roots, const RunId& run, const SendOptions& options, Session& session);

  std::shared_ptr<const Snapshot> latest(const Stop& stop) override;
  void will_send(const Snapshot& snapshot, EntryIndex entry) override;
  void acknowledge(const Snapshot& snapshot, const Receipt& receipt) override;
  [[nodiscard]] std::optional<std::string> idle_reason() const override;

 private:
  [[noreturn]] void poll(Duration pause);
  /// Returns how long to wait before the next.
  Duration look();
  void publish();
  void show_backlog();
  [[nodiscard]] std::optional<Instant> next_settled() const;
  void name_what_stays_behind();

  const std::vector<Root> roots_;
  const WatchOptions& options_;
  Session& session_;

  // Only the poller uses these.
  std::optional<ChangeProbe> probe_;
  Instant scan_due_at_;

  std::mutex tracker_mutex_;  ///< Guards this group, and may be held across slow disk calls.
  ListingHeader header_;
  WatchPhase published_phase_ = WatchPhase::single;
  Tracker tracker_;
  Remover remover_;
  WallTime looked_at_;
  std::optional<Instant> finish_by_;

  mutable std::mutex mutex_;  ///< Guards this group.
  std::shared_ptr<const Snapshot> snapshot_;
  bool names_a_waiting_unit_ = false;  ///< Of `snapshot_`.
  std::optional<std::string> idle_reason_;
  std::exception_ptr failure_;

  ThreadGroup poller_;
};

}  // namespace ptx::sender
