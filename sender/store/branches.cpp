#include "sender/store/branches.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/store/parts.hpp"

namespace ptx::sender {
namespace {

using store::Known;
using store::Record;

Record without_files(const Record& commit) {
  return {.label = commit.label,
          .row = commit.row,
          .branch = commit.branch,
          .ancestors = commit.ancestors,
          .shift = commit.shift};
}

}  // namespace

void Branches::begin_round(const checkpoint::Table& table) {
  Ranks places;
  for (const checkpoint::Run& run : table.runs) {
    std::size_t older = run.saves.size();
    for (const checkpoint::RankedSave& save : run.saves)
      places[{run.folder, save.row->key}] = {--older, save.is_superseded};
  }
  places_ = std::make_shared<const Ranks>(std::move(places));
}

bool Branches::ends_in(const Record& last) const {
  const auto tip = tips_.find(last.row->run);
  if (tip == tips_.end()) return false;
  const Record& newest = tip->second.commit;
  return tip->second.is_own ? last.branch == newest.branch || last.descends_from(newest)
                            : last.branch == newest.branch && last.label.sequence <= newest.label.sequence;
}

void Branches::go_on_from(const Record& commit, const Save& row) {
  Tip& tip = tips_[row.run] = {without_files(commit)};
  Save held = row;
  if (held.best.empty()) held.best = commit.row->best;
  tip.commit.row = SharedSave(std::move(held));
}

const Branches::Rank* Branches::place_of(const Save& row) const {
  const auto found = places_->find({row.run, row.key});
  return found == places_->end() ? nullptr : &found->second;
}

bool Branches::is_saved_again(const Known& old, const store::View& view) const {
  if (old.row->kind != Save::Kind::counted || !old.is_whole()) return true;
  const auto tip = tips_.find(old.row->run);
  if (tip == tips_.end() || !tip->second.commit.descends_from(old) || left_.contains(old.row->path())) return false;
  const std::vector<const Known*> run = view.runs()[old.row->run];
  return std::none_of(run.begin(), run.end(), [&](const Known* other) {
    return tip->second.commit.descends_from(*other) && store::share_a_series(*other->row, *old.row) &&
           other->row->counters > old.row->counters;
  });
}

/// Nothing unless the save is part of a backlog.
std::optional<std::size_t> Branches::distance_behind(const Tip& tip, const Save& row) const {
  const Save& newest = *tip.commit.row;
  if (row.seen_at > newest.seen_at) return std::nullopt;
  const Rank* ahead = place_of(newest);
  if (ahead == nullptr) return row.counters < newest.counters ? std::optional<std::size_t>(1) : std::nullopt;
  const std::size_t older = place_of(row)->older;
  return older < ahead->older ? std::optional(ahead->older - older) : std::nullopt;
}

const Branches::Tip* Branches::parent_for(const Record& commit, std::span<const Known* const> run) const {
  const Save& row = *commit.row;
  if (!has_tip(row.run)) return nullptr;
  const Tip& tip = tips_.at(row.run);
  const auto is_ahead = [&](const Known* save) {
    const bool is_replaced =
        std::find(commit.targets.begin(), commit.targets.end(), save->id()) != commit.targets.end() ||
        save->id() == commit.label.share.whole;
    return !is_replaced && !store::lacks_parts(*save) && tip.commit.descends_from(*save) &&
           store::share_a_series(*save->row, row) && save->row->counters >= row.counters;
  };
  return std::none_of(run.begin(), run.end(), is_ahead) ? &tip : nullptr;
}

/// It leaves room below itself for its backlog. But it is no new work if the source has gone past it to a save of which
/// the store has another version, as when that one was refused.
std::uint64_t Branches::sequence_for(const Record& commit, std::span<const Known* const> run) const {
  const Rank& own = *place_of(*commit.row);
  std::uint64_t sequence = commit.label.number + own.older;
  if (!own.is_superseded) return sequence;
  for (const Known* save : run) {
    const Rank* rank = place_of(*save->row);
    if (rank != nullptr && rank->older > own.older && store::share_a_series(*save->row, *commit.row))
      sequence = std::min(sequence, std::max<std::uint64_t>(save->label.sequence, 1) - 1);
  }
  return sequence;
}

void Branches::place(Record& commit, const store::View& view) {
  Save row = *commit.row;
  commit.started = started_;
  const auto tip = tips_.find(row.run);
  if (const std::optional<std::size_t> distance =
          tip == tips_.end() ? std::nullopt : distance_behind(tip->second, row)) {
    const Record& newest = tip->second.commit;
    commit.branch = newest.branch;
    commit.ancestors = newest.ancestors;
    commit.shift = newest.shift;
    commit.label.sequence = newest.label.sequence - std::min<std::uint64_t>(*distance, newest.label.sequence);
    if (place_of(row)->is_superseded) commit.label.series = store::series_of(commit);
    if (!tip->second.is_own) row.seen_at = 0;  // That branch has another witness.
    commit.row = SharedSave(std::move(row));
    return;
  }

  const std::vector<const Known*> run = view.runs()[row.run];
  const Tip* parent = parent_for(commit, run);
  commit.branch = parent != nullptr && parent->is_own ? parent->commit.branch : commit.id();
  if (commit.is_part()) commit.branch = store::tag_of(cat(row.run, '\0', row.part.attempt));
  if (parent != nullptr) commit.ancestors = parent->commit.ancestors;
  if (parent != nullptr && parent->commit.branch != commit.branch)
    commit.ancestors.push_back({parent->commit.branch, parent->commit.first_sequence()});
  std::erase_if(commit.ancestors, [&](const store::Ancestor& ancestor) {
    return std::none_of(run.begin(), run.end(), [&](const Known* save) { return save->branch == ancestor.branch; });
  });
  commit.label.sequence = sequence_for(commit, run);
  if (tip != tips_.end())
    commit.label.sequence = std::max(commit.label.sequence, tip->second.commit.label.sequence + 1);
  commit.label.series = store::series_of(commit);
  left_.erase(row.path());
  // A trainer need name its best only when that changes, which may have been on another machine.
  if (parent != nullptr && row.is_declared && row.best.empty()) row.best = parent->commit.row->best;
  commit.row = SharedSave(row);
  tips_[row.run] = {without_files(commit), true};
}

}  // namespace ptx::sender
