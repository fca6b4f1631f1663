#include "sender/store/copied_save.hpp"

#include <algorithm>

namespace ptx::sender {
namespace {

using store::Record;

/// The same for a save and its copies.
using Identity = std::tuple<store::Tag, std::uint64_t, std::string_view>;
Identity identity_of(const Record& save) { return {save.branch, save.first_sequence(), save.row->name}; }

/// For each save of a run, how many come before it.
std::map<Identity, std::uint64_t> rank(std::vector<const store::Known*> run) {
  const auto sequence_of = [](const Record* save) { return save->label.sequence; };
  std::ranges::sort(run, {}, sequence_of);
  std::map<Identity, std::uint64_t> ranks;
  for (const Record* save : run)
    ranks[identity_of(*save)] = std::ranges::lower_bound(run, sequence_of(save), {}, sequence_of) - run.begin();
  return ranks;
}

/// For two saves that no store has put in order. Clocks are the last resort.
bool is_written_after(const Record& a, const Record& b) {
  if (a.branch == b.branch && store::share_a_series(*a.row, *b.row)) return a.row->counters > b.row->counters;
  if (a.branch != b.branch && a.descends_from(b) != b.descends_from(a)) return a.descends_from(b);
  return a.row->time_ns > b.row->time_ns;
}

}  // namespace

void place_copy(const CopiedFile& file, Record& commit, std::span<const Record* const> neighbours) {
  const Record& original = *file.commit();
  Save row = *commit.row;
  if (row.key.starts_with(original.row->key)) row.key = original.row->key;
  row.witness = original.row->witness;
  row.seen_at = original.row->seen_at;
  commit.row = SharedSave(std::move(row));
  commit.branch = original.branch;
  commit.ancestors = original.ancestors;
  commit.label.series = original.label.series == store::Tag() ? store::Tag() : store::series_of(commit);
  commit.label.sequence = original.label.sequence;
  commit.shift = original.shift;

  // Each step in rank is a step in sequence, which leaves room for the saves that are copied afterwards.
  const std::map<Identity, std::uint64_t> ranks = rank(file.root().view.runs()[original.row->run]);
  const std::uint64_t own_rank = ranks.at(identity_of(original));
  std::uint64_t sequence = commit.label.number + own_rank;
  for (const Record* other : neighbours) {
    const auto twin = ranks.find(identity_of(*other));
    const bool is_checkpoint = other->is_whole() && other->row->kind >= Save::Kind::rolling;
    if (twin == ranks.end() ? !is_checkpoint || !is_written_after(*other, commit) : twin->second < own_rank) continue;
    const std::uint64_t distance = (twin == ranks.end() ? ranks.size() : twin->second) - own_rank;
    sequence = std::min(sequence, other->label.sequence - std::min(distance, other->label.sequence));
  }
  commit.label.sequence = sequence;
  commit.shift = static_cast<std::int64_t>(sequence - original.first_sequence());
}

}  // namespace ptx::sender
