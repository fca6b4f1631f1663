#pragma once

#include <set>

#include "receiver/inventory/outcomes.hpp"
#include "receiver/select/selection.hpp"

namespace ptx::receiver {

/// Tells the observer when a model can be loaded and when a checkpoint can be resumed from. One thread at a time.
class Milestones {
 public:
  /// `announced` carries what has been said from round to round. The references must outlive this.
  Milestones(const Job& job, const Outcomes& outcomes, const Selection& selection, std::set<Hash>& announced);

  /// The end of the chunks of the first model that is still to arrive, or 0.
  [[nodiscard]] ChunkIndex end_of_first_model() const { return end_of_first_model_; }
  void announce_reached();

 private:
  struct Milestone {
    Checkpoint checkpoint;
    Use use = Use::loading;
    std::vector<EntryIndex> awaited;
  };

  void add(const Checkpoint& checkpoint, Use use, const std::vector<EntryIndex>& entries);

  const Job& job_;
  const Outcomes& outcomes_;
  std::set<Hash>& announced_;
  std::vector<Milestone> ahead_;
  ChunkIndex end_of_first_model_ = 0;
};

}  // namespace ptx::receiver
