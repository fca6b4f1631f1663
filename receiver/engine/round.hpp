#pragma once

#include "receiver/engine/file_flow.hpp"
#include "receiver/engine/lanes.hpp"
#include "receiver/publish/milestones.hpp"

namespace ptx::receiver {

/// The threads that bring one listing to a disk: the lanes, one that looks on the local disk for each track, and the
/// publisher.
class Round {
 public:
  /// `ledger` is null unless this is a watch.
  Round(const Job& job, Outcomes& outcomes, Inventory& inventory, PreflightCheck& preflight, Ledger* ledger);

  /// Returns once every entry is settled. Progress then stands at `bytes_in_play` out of `bytes_total`.
  void run(std::uint64_t bytes_in_play, std::uint64_t bytes_total, Milestones& milestones);

 private:
  class DiskSink;

  [[nodiscard]] const Stop& stop() { return threads_.stop(); }
  void show_position(std::uint64_t bytes_in_play, std::uint64_t bytes_total);
  [[noreturn]] void check_lane(Track track);

  const Job& job_;
  Outcomes& outcomes_;
  Inventory& inventory_;
  BaseChooser chooser_;
  ThreadGroup threads_;
  SharedPlanner shared_;
  Publisher publisher_;
  FileFlow flow_;
  Lanes lanes_;
};

}  // namespace ptx::receiver
