#include "common/checkpoint/table.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "common/base/text.hpp"
#include "common/checkpoint/find_saves.hpp"
#include "common/checkpoint/name.hpp"
#include "common/fs/path.hpp"
#include "common/model/filter.hpp"
#include "common/model/links.hpp"

namespace ptx::checkpoint {
namespace {

using Kind = Save::Kind;
using Candidates = std::vector<RankedSave*>;

/// The ranks of one save, or a final model and the last checkpoint, may be written this far apart.
constexpr std::chrono::seconds kLongestSave = std::chrono::minutes(1);
/// Each save is compared with no more series than this, which bounds the work. The rest only arrive more often.
constexpr std::size_t kMostSeries = 256;

bool has_all_of(const Save& whole, const Save& part) {
  return std::includes(whole.shapes.begin(), whole.shapes.end(), part.shapes.begin(), part.shapes.end());
}

bool is_same_series(const Save& a, const Save& b) {
  return a.run == b.run && a.counters.size() == b.counters.size() && (has_all_of(a, b) || has_all_of(b, a));
}

bool is_witnessed(const Save& a, const Save& b) {
  return a.witness != RunId() && a.witness == b.witness && a.seen_at != b.seen_at;
}

bool is_written_after(const Save& a, const Save& b, std::chrono::nanoseconds tolerance) {
  return is_witnessed(a, b) ? a.seen_at > b.seen_at : is_later(a.time_ns, b.time_ns, tolerance);
}

/// Nothing but a bare name or number says that it is a checkpoint.
bool is_guess(const Save& row) { return row.kind == Kind::numbered || row.kind == Kind::unknown; }

/// Whether `high` comes before `low` whenever they were written.
bool outranks(const RankedSave& high, const RankedSave& low) {
  const Save& a = *high.row;
  const Save& b = *low.row;
  if (!high.is_checkpoint()) return false;
  if (b.kind == Kind::exported) return true;
  if (low.is_checkpoint() && a.is_named_best != b.is_named_best) return b.is_named_best;
  if (is_guess(b) && !is_guess(a) && (a.is_deletable || !a.marker.empty())) return true;
  // Such as the few counters that Megatron keeps in `latest_train_state.pt`.
  return b.kind < a.kind && low.summary.bytes < high.model_bytes / 4;
}

/// Whether training should go on from `save` rather than from `other`. If neither beats the other, ptx cannot tell.
bool beats(const RankedSave& save, const RankedSave& other) {
  const Save& a = *save.row;
  const Save& b = *other.row;
  if (a.is_declared && b.is_declared && a.is_named_best == b.is_named_best && is_witnessed(a, b))
    return a.seen_at > b.seen_at;
  if (!save.is_checkpoint() || outranks(other, save)) return false;
  if (outranks(save, other)) return true;
  if (is_same_series(a, b) && a.counters != b.counters)
    return (a.counters > b.counters || is_witnessed(a, b)) && !is_written_after(b, a, kSettle);
  if (is_guess(a) != is_guess(b) || !other.is_checkpoint())
    return is_guess(b) && !is_later(b.time_ns, a.time_ns, kSettle);

  // A `last.pt` or an `epoch=3.ckpt` holds the same state as the `epoch=3-step=9.ckpt` that was written with it.
  const bool may_be_same =
      a.counters.empty() || b.counters.empty() || (a.run == b.run && a.counters.front() == b.counters.front());
  const bool are_near = a.run == b.run || fs::is_beneath(a.run, b.run) || fs::is_beneath(b.run, a.run);
  const bool are_twins =
      may_be_same && are_near && !is_later(a.time_ns, b.time_ns, kSettle) && !is_later(b.time_ns, a.time_ns, kSettle);
  const auto claim = [](const Save& row) { return std::tuple(row.is_folder, row.time_ns, row.kind == Kind::rolling); };
  return are_twins ? claim(a) > claim(b) : is_written_after(a, b, kSettle);
}

/// Those that no other beats, with the likeliest first. It has one alone only if that beats all the others.
Candidates find_winners(Candidates all, const std::vector<std::string>& preferred) {
  const auto narrow = [](Candidates candidates) {
    RankedSave* best = candidates.front();
    for (RankedSave* save : candidates) {
      if (beats(*save, *best) || !best->is_checkpoint()) best = save;
    }
    std::erase_if(candidates, [&](const RankedSave* save) { return save == best || beats(*best, *save); });
    candidates.insert(candidates.begin(), best);
    return candidates;
  };
  const Filter filter(preferred, {});
  Candidates winners = narrow(std::move(all));
  Candidates chosen = winners;
  std::erase_if(chosen,
                [&](const RankedSave* save) { return !save->is_checkpoint() || !filter.wants(save->summary.path); });
  return preferred.empty() || chosen.empty() ? winners : narrow(std::move(chosen));
}

std::vector<Run> gather(std::span<const Entry> entries) {
  std::map<std::pair<std::string_view, std::string_view>, RankedSave> saves;
  for (EntryIndex index = 0; index < entries.size(); ++index) {
    if (const SharedSave& row = entries[index].save) saves[{row->run, row->key}].members.push_back(index);
  }
  std::vector<Run> runs;
  for (auto& [key, save] : saves) {
    save.row = newest_row(entries, save.members);
    const Save& row = *save.row;
    save.summary = {.path = row.path(),
                    .step = row.step,
                    .time = time_of({.mtime_ns = row.time_ns}),
                    .resumable = row.is_resumable,
                    .metrics = row.metrics,
                    .main_metric = row.main_metric,
                    .branch = row.branch};
    save.measurement = parse_name(row.name, row.is_folder).measurement;
    std::uint32_t files = 0;
    for (const EntryIndex index : save.members) {
      const Entry& entry = entries[index];
      save.summary.bytes += entry.size;
      save.summary.unfinished = save.summary.unfinished || entry.lacks_data();
      if (entry.role == Role::model) save.model_bytes += entry.size;
      if (!entry.is_folder()) ++files;
    }
    save.summary.unfinished = save.summary.unfinished || row.fault != Save::Fault::none || files < row.files;
    if (runs.empty() || runs.back().folder != row.run) runs.push_back({row.run});
    runs.back().saves.push_back(std::move(save));
  }
  return runs;
}

/// With no marker to ask, only the save before shows that `model_9.pt` still waits for its `optim_9.pt`.
bool is_partial(const RankedSave& head, const std::vector<RankedSave>& saves) {
  const Save& row = *head.row;
  const auto highest_other = std::find_if(saves.begin(), saves.end(), [&](const RankedSave& other) {
    return &other != &head && !other.summary.unfinished && is_same_series(row, *other.row);
  });
  if (row.is_declared || !row.marker.empty() || highest_other == saves.end()) return false;
  const Save& before = *highest_other->row;
  return before.counters < row.counters && !has_all_of(row, before) && !is_written_after(before, row, kSettle);
}

/// Returns the finished saves that no other supersedes. `saves` are in descending order.
Candidates find_heads(std::vector<RankedSave>& saves) {
  Candidates heads;
  for (RankedSave& save : saves) {
    const std::span<RankedSave* const> compared(heads.data(), std::min(heads.size(), kMostSeries));
    save.is_superseded = std::any_of(compared.begin(), compared.end(), [&](const RankedSave* head) {
      return supersedes(*head->row, *save.row, kSettle);
    });
    if (save.summary.unfinished || save.is_superseded) continue;
    save.is_partial = heads.size() < kMostSeries && is_partial(save, saves);
    if (!save.is_partial) heads.push_back(&save);
  }
  return heads;
}

void mark_best(Run& run, std::span<const Entry> entries) {
  const std::vector<std::string>& recorded = run.latest()->row->best;
  for (RankedSave& save : run.saves) {
    const auto names_it = [&](const std::string& path) { return is_named_by(save, entries, path); };
    // Ignite keeps its few best, each with its score, and the last of them may be the worst.
    const bool is_named_so = save.row->is_named_best && (!save.is_superseded || save.measurement);
    save.summary.best = !save.summary.unfinished &&
                        (recorded.empty() ? is_named_so : std::any_of(recorded.begin(), recorded.end(), names_it));
  }
}

/// A final model counts as a little newer, since it goes before the checkpoint that was written with it.
std::chrono::seconds time_for_order(const RankedSave& save) {
  const auto lead = save.row->kind == Kind::exported ? kLongestSave : std::chrono::seconds(0);
  return std::chrono::floor<std::chrono::seconds>(std::chrono::nanoseconds(save.row->time_ns)) + lead;
}

void rank(Run& run, std::span<const Entry> entries, const std::vector<std::string>& preferred) {
  const auto age = [](const RankedSave& save) { return std::tie(save.row->counters, save.row->time_ns); };
  std::stable_sort(run.saves.begin(), run.saves.end(),
                   [&](const RankedSave& a, const RankedSave& b) { return age(a) > age(b); });
  const Candidates heads = find_heads(run.saves);
  if (std::none_of(heads.begin(), heads.end(), std::mem_fn(&RankedSave::is_checkpoint))) return;
  const Candidates winners = find_winners(heads, preferred);
  winners.front()->summary.latest = true;
  std::set<const Save*> rivals;
  for (const RankedSave* save : winners) rivals.insert(save->row.get());

  const auto latest = run.saves.begin() + (winners.front() - run.saves.data());
  std::rotate(std::find_if(run.saves.begin(), latest, std::mem_fn(&RankedSave::is_finished)), latest, latest + 1);
  const std::chrono::seconds newest = time_for_order(*run.latest());
  std::stable_partition(run.saves.begin(), run.saves.end(), [&](const RankedSave& save) {
    return save.row->kind == Kind::exported && time_for_order(save) >= newest;
  });
  for (std::size_t place = 0; place < run.saves.size(); ++place) {
    if (rivals.size() > 1 && rivals.contains(run.saves[place].row.get())) run.rivals.push_back(place);
  }
  mark_best(run, entries);
}

void mark_targets(std::vector<Run>& runs, std::span<const Entry> entries) {
  std::set<std::string, std::less<>> linked;
  std::set<std::pair<std::string_view, std::vector<std::uint64_t>>> named;
  for (const Entry& entry : entries) {
    if (entry.target().empty()) continue;
    if (entry.kind == EntryKind::file)
      named.emplace(fs::parent_of(entry.path), parse_name(entry.target(), true).counters);
    const std::string target =
        entry.kind == EntryKind::link ? path_named_by(entry.path, entry.target()).value_or("") : "";
    // A link inside a save keeps nothing of that save.
    for (std::string_view path = target; !path.empty() && !fs::is_beneath(entry.path, path); path = fs::parent_of(path))
      linked.emplace(path);
  }
  for (Run& run : runs) {
    for (RankedSave& save : run.saves) {
      const auto is_linked = [&](EntryIndex index) { return linked.contains(entries[index].path); };
      save.is_pointed_to = named.contains({run.folder, save.row->counters});
      save.is_linked_to =
          linked.contains(save.summary.path) || std::any_of(save.members.begin(), save.members.end(), is_linked);
    }
  }
}

/// The earlier save that a pointer was set back to after `latest` was written, as people do to roll a run back.
RankedSave* find_rollback(Table& table, const RankedSave& latest, std::span<const Entry> entries) {
  const auto is_later_pointer = [&](const Entry& entry) {
    return entry.kind == EntryKind::file && !entry.target().empty() && fs::parent_of(entry.path) == latest.row->run &&
           is_later(entry.mtime_ns, latest.row->time_ns, kSettle);
  };
  if (latest.is_pointed_to || std::none_of(entries.begin(), entries.end(), is_later_pointer)) return nullptr;
  for (Run& run : table.runs) {
    for (RankedSave& save : run.saves) {
      if (save.is_pointed_to && save.is_finished() && is_same_series(*save.row, *latest.row)) return &save;
    }
  }
  return nullptr;
}

void put_in_order(std::vector<Run>& runs) {
  const auto last_write = [](const Run& run) {
    std::pair<std::chrono::seconds, std::int64_t> last{std::chrono::seconds::min(), 0};
    for (const RankedSave& save : run.saves) last = std::max(last, {time_for_order(save), save.row->time_ns});
    return last;
  };
  std::stable_sort(runs.begin(), runs.end(), [&](const Run& a, const Run& b) { return last_write(a) > last_write(b); });
}

}  // namespace

const RankedSave* Run::latest() const {
  const auto found =
      std::find_if(saves.begin(), saves.end(), [](const RankedSave& save) { return save.summary.latest; });
  return found == saves.end() ? nullptr : &*found;
}

bool supersedes(const Save& newer, const Save& older, std::chrono::nanoseconds tolerance) {
  if (!is_same_series(newer, older) || newer.counters <= older.counters || !has_all_of(newer, older)) return false;
  if (older.is_resumable && !newer.is_resumable) return false;
  // `model_500_0.pt` and `model_500_1.pt` may be the ranks of one save.
  const bool shares_a_counter =
      !std::equal(newer.counters.begin(), newer.counters.end(), older.counters.begin(), std::not_equal_to());
  if (shares_a_counter && !newer.counters_are_labelled && !is_later(newer.time_ns, older.time_ns, kLongestSave))
    return false;
  return !is_written_after(older, newer, tolerance);
}

bool is_named_by(const RankedSave& save, std::span<const Entry> entries, std::string_view recorded) {
  const auto is_named = [&](std::string_view name) {
    return !name.empty() && (recorded == name || recorded.ends_with(cat('/', name)));
  };
  return is_named(save.row->name) ||
         (!save.row->is_folder && std::any_of(save.members.begin(), save.members.end(), [&](EntryIndex index) {
           return is_named(fs::name_of(entries[index].path));
         }));
}

Table read_table(std::span<const Entry> entries, const std::vector<std::string>& preferred) {
  Table table{gather(entries)};
  for (Run& run : table.runs) rank(run, entries, preferred);
  mark_targets(table.runs, entries);
  put_in_order(table.runs);

  Candidates candidates;
  for (Run& run : table.runs) {
    for (std::size_t place = 0; place < run.saves.size(); ++place) {
      if (run.saves[place].summary.latest || std::binary_search(run.rivals.begin(), run.rivals.end(), place))
        candidates.push_back(&run.saves[place]);
    }
  }
  if (candidates.empty()) return table;
  Candidates winners = find_winners(std::move(candidates), preferred);
  if (RankedSave* rollback = find_rollback(table, *winners.front(), entries)) {
    winners.insert(winners.begin(), rollback);
    Candidates chosen = winners;
    const Filter filter(preferred, {});
    std::erase_if(chosen, [&](const RankedSave* save) { return !filter.wants(save->summary.path); });
    if (chosen.size() == 1) winners = chosen;
  }
  if (winners.size() == 1) {
    winners.front()->summary.resume = true;
  } else {
    for (const RankedSave* save : winners) table.rivals.push_back(save->summary.path);
  }
  return table;
}

}  // namespace ptx::checkpoint
