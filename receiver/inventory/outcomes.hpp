#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "receiver/inventory/job.hpp"

namespace ptx::receiver {

/// The reason to report for an entry that the disk refuses with this errno.
Problem explain_refusal(int code);

/// The outcome of every entry in a round, reported to the observer as it is decided. Thread-safe.
class Outcomes {
 public:
  Outcomes(const Job& job, const std::vector<bool>& selected);

  /// Decides a pending entry; any other keeps its outcome.
  void settle(EntryIndex entry, FileOutcome outcome, Problem problem = {});
  /// Runs `action`. If the disk refuses this one entry, settles it and returns false. Wider trouble passes through.
  template <typename Action>
  bool guard(EntryIndex entry, Action action) {
    try {
      action();
      return true;
    } catch (const fs::SystemError& error) {
      if (error.is_disk_trouble()) throw;
      settle(entry, FileOutcome::unwritable, explain_refusal(error.number()));
      return false;
    }
  }

  [[nodiscard]] FileOutcome outcome(EntryIndex entry) const { return outcomes_[entry]; }
  [[nodiscard]] bool is_pending(EntryIndex entry) const { return outcome(entry) == FileOutcome::pending; }
  [[nodiscard]] bool all_settled() const { return pending_ == 0; }
  /// False for a folder whose contents tell its story.
  [[nodiscard]] bool is_worth_naming(EntryIndex entry) const;
  [[nodiscard]] FileReport report_of(EntryIndex entry) const;

 private:
  [[nodiscard]] bool is_news(EntryIndex entry, FileOutcome outcome) const;

  const Job& job_;
  mutable std::mutex mutex_;
  std::vector<std::atomic<FileOutcome>> outcomes_;
  std::map<EntryIndex, Problem> problems_;
  std::atomic<std::size_t> pending_ = 0;
};

}  // namespace ptx::receiver
