#pragma once

#include <atomic>
#include <mutex>

#include "common/base/thread_group.hpp"
#include "sender/removal/remover.hpp"
#include "sender/source/change_probe.hpp"
#include "sender/source/declared_saves.hpp"
#include "sender/source/local_disk.hpp"

namespace ptx::sender {

/// A folder that a trainer is writing to. A thread polls it, since network mounts give no events, and nothing is ever
/// written inside it. Control::finish() brings on a last round.
class WatchedSource final : public SnapshotSource {
 public:
  /// Makes the first scan. `options.watch` must be set.
  WatchedSource(std::vector<Root> roots, const RunId& run, const SendOptions& options, Session& session);
  ~WatchedSource() override { session_.take_saves(nullptr); }

  std::shared_ptr<const Snapshot> latest(const Stop& stop) override;
  /// Waits until what was there at the start has had its time to settle. A receiver that does not follow would
  /// otherwise take a watch that has just begun for an empty one.
  void look_for_more() override;
  bool disowns(const Snapshot& snapshot, const Receipt& receipt, const Stop& stop) override;
  void will_send(const Snapshot& snapshot, EntryIndex entry) override;
  void acknowledge(const Snapshot& snapshot, const Receipt& receipt) override;
  [[nodiscard]] std::optional<Problem> idle_reason() const override;

 private:
  [[noreturn]] void poll();
  void take_save(const Saved& saved);
  /// Scans, with a save that has just been declared or none, and says when to look next.
  void look(const Saved* saved = nullptr);
  void schedule_look(Instant now, Duration scan_took, std::optional<Instant> settled);
  std::optional<Hindrance> examine(Unit& unit);
  void hurry(Unit& unit);
  void note_first_versions();
  void warn_if_unrestorable(const Listing& listing);
  void publish();
  void show_backlog();

  const std::vector<Root> roots_;
  const WatchOptions& options_;
  const checkpoint::Rules rules_;
  const bool by_code_;
  Session& session_;

  std::mutex look_mutex_;  ///< Guards this group, and is held for all of a look.
  Instant look_due_at_;
  Duration pause_{};  ///< Between two looks.
  Instant eager_until_;
  DeclaredSaves declared_;
  std::optional<ChangeProbe> probe_;
  Instant scan_due_at_;
  std::optional<Instant> first_verdicts_due_;

  std::mutex tracker_mutex_;  ///< Guards this group, and may be held across slow disk calls.
  ListingHeader header_;
  LocalDisk disk_;
  ChangeTracker tracker_;
  Remover remover_;
  std::optional<WallTime> queued_since_;
  std::map<std::string, Hash> first_versions_;  ///< By path.
  std::set<NoticeCode> warned_of_;
  WallTime looked_at_;
  std::optional<Instant> finish_by_;

  mutable std::mutex mutex_;  ///< Guards this group.
  std::shared_ptr<const Snapshot> snapshot_;
  bool may_improve_ = false;  ///< Whether something that must arrive is yet to settle.
  std::optional<Problem> idle_reason_;
  std::exception_ptr failure_;

  std::atomic<bool> has_room_for_queued_ = false;
  std::atomic<bool> has_first_verdicts_ = false;
  ThreadGroup poller_;
};

}  // namespace ptx::sender
