#pragma once

#include <atomic>

#include "common/base/thread_group.hpp"
#include "receiver/engine/file_flow.hpp"
#include "receiver/plan/pacer.hpp"
#include "receiver/publish/milestones.hpp"

namespace ptx::receiver {

/// The threads that work through one listing: lanes that fetch chunks, one that asks for hashes and one that looks on
/// the local disk for each track, and the publisher.
class Round {
 public:
  /// `ledger` is null unless this is a watch.
  Round(const Job& job, Outcomes& outcomes, Inventory& inventory, PreflightCheck& preflight, Ledger* ledger);
  ~Round();

  /// Returns once every entry is settled. Progress then stands at `bytes_in_play` out of `bytes_total`.
  void run(std::uint64_t bytes_in_play, std::uint64_t bytes_total, Milestones& milestones);

 private:
  class Lane;

  [[nodiscard]] const Stop& stop() { return threads_.stop(); }
  [[noreturn]] void hash_lane(Track track);
  [[noreturn]] void fetch_lane();
  /// Call with the planner.
  [[nodiscard]] bool may_fetch(const Planner& planner) const;
  void hold_fetches_for(Duration most) { hashes_due_at_ = job_.session.clock().now() + most; }
  void pace(Instant now);
  void show_position(std::uint64_t bytes_in_play, std::uint64_t bytes_total);
  [[noreturn]] void check_lane(Track track);
  void supervise(std::uint64_t bytes_in_play, std::uint64_t bytes_total, Milestones& milestones);

  const Job& job_;
  Outcomes& outcomes_;
  Inventory& inventory_;
  BaseChooser chooser_;
  ThreadGroup threads_;
  SharedPlanner shared_;
  Publisher publisher_;
  FileFlow flow_;
  // These are guarded by the shared planner.
  Pacer pacer_;
  RequestSizer sizer_;
  bool fetches_held_ = false;
  Instant hashes_due_at_;
  std::atomic<unsigned> lanes_busy_ = 0;
  std::atomic<unsigned> lanes_arriving_ = 0;
  std::atomic<std::uint64_t> bytes_arriving_ = 0;  ///< Of chunks that are not whole yet.
  std::atomic<std::uint64_t> hash_window_;
  unsigned refusals_ = 0;
  Instant fetch_from_;
};

}  // namespace ptx::receiver
