#include "receiver/publish/milestones.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/checkpoint/layout.hpp"
#include "common/checkpoint/wholeness.hpp"
#include "common/fs/confined.hpp"
#include "common/fs/path.hpp"

namespace ptx::receiver {
namespace {

/// With the path that opens it, which may have substitutes.
Checkpoint as_stored(Checkpoint checkpoint, const Destination& destination) {
  if (!destination.substitutes_names()) return checkpoint;
  fs::Confined tree(*destination.root());
  std::string stored;
  for (std::string_view rest = checkpoint.path; !rest.empty();) {
    const fs::Directory* folder = tree.find(stored);
    if (folder == nullptr) return checkpoint;
    stored = fs::join(stored, folder->stored_name(fs::take_component(rest)));
  }
  checkpoint.path = std::move(stored);
  return checkpoint;
}

}  // namespace

Milestones::Milestones(const Job& job, const Outcomes& outcomes, const Selection& selection, std::set<Hash>& announced)
    : job_(job), outcomes_(outcomes), announced_(announced) {
  // A marker such as PEFT's config is needed for loading too, unlike a trainer's state.
  const auto is_for_loading = [&](EntryIndex index) {
    const checkpoint::Layout* marked = checkpoint::layout_marked_by(fs::name_of(job.listing[index].path));
    return selection.roles[index] == Role::model ||
           (selection.roles[index] == Role::marker && marked != nullptr && !marked->needs_training_state);
  };
  for (const checkpoint::Run& run : selection.table.runs) {
    for (const checkpoint::RankedSave& save : run.saves) {
      if (!job.writes() || !save.is_finished() || save.row->kind == Save::Kind::unknown) continue;
      std::vector<EntryIndex> model;
      std::copy_if(save.members.begin(), save.members.end(), std::back_inserter(model), is_for_loading);
      add(save.summary, Use::loading, model);
      if (save.summary.resumable) add(save.summary, Use::resuming, save.members);
    }
  }
  if (ahead_.empty() || job.listing.header().phase != WatchPhase::single) return;
  for (const EntryIndex entry : ahead_.front().awaited) {
    end_of_first_model_ = std::max(end_of_first_model_, job.listing.chunks_of(entry).end);
  }
}

void Milestones::add(const Checkpoint& checkpoint, Use use, const std::vector<EntryIndex>& entries) {
  Milestone milestone{checkpoint, use};
  for (const EntryIndex index : entries) {
    const Entry& entry = job_.listing[index];
    if (entry.kind != EntryKind::file) continue;
    // A filter may leave out a README, but not the tensors.
    const bool is_left_out = outcomes_.outcome(index) == FileOutcome::unselected;
    if (is_left_out && checkpoint::may_have_known_format(fs::name_of(entry.path))) return;
    if (!is_left_out) milestone.awaited.push_back(index);
  }
  if (!milestone.awaited.empty()) ahead_.push_back(std::move(milestone));
}

void Milestones::announce_reached() {
  for (Milestone& milestone : ahead_) {
    std::vector<EntryIndex>& awaited = milestone.awaited;
    while (!awaited.empty() && is_held(outcomes_.outcome(awaited.back()))) awaited.pop_back();
    if (!awaited.empty()) continue;
    const Checkpoint& checkpoint = milestone.checkpoint;
    const std::string version = cat(static_cast<int>(milestone.use), checkpoint.resume ? 'r' : '-',
                                    checkpoint.time.time_since_epoch().count(), '/', checkpoint.path);
    if (announced_.insert(hash_of(bytes_of(version))).second) {
      job_.session.ready(as_stored(checkpoint, job_.destination), milestone.use);
    }
  }
  std::erase_if(ahead_, [](const Milestone& milestone) { return milestone.awaited.empty(); });
}

}  // namespace ptx::receiver
