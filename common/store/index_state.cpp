#include "common/store/index_state.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"

namespace ptx::store {
namespace {

/// More than one, since the newest is often unfinished.
constexpr std::size_t kNewestPerRun = 3;
/// A checkpoint's new part takes in all its others. A loose part takes in the ones before it while each is at most
/// twice its size and this much more, so there are few parts, and a record is rewritten only a few times.
constexpr std::size_t kAlwaysAbsorbed = 16;

}  // namespace

bool IndexState::Group::is_unread() const {
  return std::any_of(parts.begin(), parts.end(), [](const auto* part) { return !part->second.is_read; });
}

void IndexState::set_parts(std::map<std::string, Label> labels) {
  std::map<GroupId, std::string> ends;
  for (const auto& [name, label] : labels) {
    if (label.ends_group) ends[label.group] = name;
  }
  needless_.clear();
  std::erase_if(labels, [&](const auto& named) {
    const auto end = ends.find(named.second.group);
    const bool is_needless = end != ends.end() && named.first < end->second;
    if (is_needless) needless_.push_back(named.first);
    return is_needless;
  });
  // A part that was absorbed has left its records to a new one, which has yet to be read.
  std::erase_if(paths_, [&](const auto& named) { return !labels.contains(named.second.part->first); });
  std::erase_if(parts_, [&](const auto& named) { return !labels.contains(named.first); });
  for (const auto& [name, label] : labels) parts_.try_emplace(name, PartInfo{label});
  groups_.clear();
  for (const auto& part : parts_) {
    const Label& label = part.second.label;
    Group& group = groups_[label.group];
    group.label = label;
    group.is_stored = true;
    if (!label.ends_group) group.parts.push_back(&part);
  }
}

GroupId IndexState::group_of(std::string_view path) const {
  GroupId outermost = kLoose;
  for (; !path.empty(); path = fs::parent_of(path)) {
    if (groups_.contains(group_id_of(path))) outermost = group_id_of(path);
  }
  return outermost;
}

std::set<GroupId> IndexState::newest_groups() const {
  std::set<GroupId> chosen;
  std::map<GroupId, std::vector<const Label*>> runs;
  for (const auto& [id, group] : groups_) {
    if (!group.label.step) chosen.insert(id);
    if (group.label.step && !group.parts.empty()) runs[group.label.run].push_back(&group.label);
  }
  for (auto& [run, labels] : runs) {
    std::sort(labels.begin(), labels.end(), [](const Label* a, const Label* b) { return a->step > b->step; });
    std::set<std::uint64_t> steps;  // Files that share a step are one checkpoint.
    for (const Label* label : labels) {
      steps.insert(*label->step);
      if (steps.size() <= kNewestPerRun) chosen.insert(label->group);
    }
  }
  std::set<GroupId> best;
  for (const auto& [path, stored] : paths_) {
    const SharedSave& row = stored.change.record.entry.save;
    if (!row || !chosen.contains(stored.part->second.label.group)) continue;
    const std::string_view run = row->key.empty() ? fs::parent_of(path) : std::string_view(row->run);
    for (const std::string& name : row->best) best.insert(group_id_of(fs::join(run, fs::name_of(name))));
  }
  chosen.merge(best);
  return chosen;
}

std::vector<std::string> IndexState::wanted(const Selection& selection) const {
  std::optional<std::set<GroupId>> only;
  if (const GroupId group = group_of(selection.path); group != kLoose) {
    only = {group};
  } else if (selection.newest_only) {
    only = newest_groups();
  }
  std::vector<std::string> names;
  for (const auto& [id, group] : groups_) {
    if (only && id != kLoose && !only->contains(id)) continue;
    for (const auto* part : group.parts) {
      if (!part->second.is_read) names.push_back(part->first);
    }
  }
  return names;
}

void IndexState::add(const std::string& name, Part part) {
  auto& named = *parts_.find(name);
  for (Change& change : part.changes) {
    Stored& stored = paths_[change.record.entry.path];
    if (stored.part != nullptr && std::tie(stored.change.stamp, stored.part->first) > std::tie(change.stamp, name))
      continue;
    if (change.record.has_table_apart()) change.record.content->table.reset();
    stored = {std::move(change), &named};
  }
  watches_ended_ = std::max(watches_ended_, part.watches_ended);
  named.second.is_read = true;
  named.second.size = std::exchange(part.changes, {}).size();
  named.second.counts = std::move(part);
}

void IndexState::add(std::vector<std::pair<std::string, Draft>> written) {
  std::map<std::string, Label> labels;
  for (const auto& [name, info] : parts_) labels.emplace(name, info.label);
  for (const auto& [name, draft] : written) {
    for (const std::string& absorbed : draft.absorbs) labels.erase(absorbed);
    labels.emplace(name, draft.label);
  }
  std::map<GroupId, Group> started = std::move(groups_);
  std::erase_if(started, [](const auto& named) { return named.second.is_stored; });
  set_parts(std::move(labels));
  groups_.merge(started);
  for (auto& [name, draft] : written) add(name, std::move(draft.part));
}

Record IndexState::as_it_counts(const Change& change) const {
  Record record = change.record;
  // What a finished watch left is a result, and the next watch has no more right to replace it than anyone.
  record.watched = record.watched && change.stamp > watches_ended_;
  return record;
}

const IndexState::Parts::value_type* IndexState::phase_part() const {
  const auto last =
      std::find_if(parts_.rbegin(), parts_.rend(), [](const auto& named) { return named.second.label.phase; });
  return last == parts_.rend() ? nullptr : &*last;
}

std::optional<WatchPhase> IndexState::phase() const {
  return phase_part() == nullptr ? std::nullopt : phase_part()->second.label.phase;
}

void IndexState::fill(Manifest& manifest) const {
  manifest.phase = phase().value_or(WatchPhase::single);
  // Two senders that start together each choose an ID, and everyone goes on with the same one.
  for (const auto& [name, info] : parts_) {
    if (info.is_read && (manifest.id == RunId{} || info.counts.id < manifest.id)) manifest.id = info.counts.id;
  }
  for (const auto& [path, stored] : paths_) {
    if (stored.change.state == Change::State::removed) continue;
    Manifest::Records& records = stored.change.state == Change::State::live ? manifest.records : manifest.pruned;
    records.emplace_hint(records.end(), path, as_it_counts(stored.change));
  }
}

std::map<GroupId, std::uint64_t> IndexState::count_paths() const {
  std::map<GroupId, std::uint64_t> counts;
  for (const auto& [path, stored] : paths_) ++counts[stored.part->second.label.group];
  return counts;
}

std::set<GroupId> IndexState::short_groups() const {
  std::map<GroupId, std::uint64_t> counts = count_paths();
  std::set<GroupId> found;
  for (const auto& [id, group] : groups_) {
    if (!group.parts.empty() && !group.is_unread() && counts[id] < group.parts.back()->second.counts.paths)
      found.insert(id);
  }
  return found;
}

std::uint64_t IndexState::stored_group_count() const {
  return std::count_if(groups_.begin(), groups_.end(), [](const auto& named) { return named.second.is_stored; });
}

bool IndexState::lacks_a_part() const {
  const auto last =
      std::find_if(parts_.rbegin(), parts_.rend(), [](const auto& named) { return named.second.is_read; });
  return (last != parts_.rend() && stored_group_count() < last->second.counts.groups) || !short_groups().empty();
}

bool IndexState::is_unread(std::string_view path) const {
  const GroupId id = group_of(path);
  return id != kLoose && groups_.at(id).is_unread();
}

std::set<GroupId> IndexState::runs_with_unread() const {
  std::set<GroupId> runs;
  for (const auto& [id, group] : groups_) {
    if (group.is_unread()) runs.insert(group.label.run);
  }
  return runs;
}

bool IndexState::is_above_unread(std::string_view path, std::uint64_t step) const {
  const GroupId run = group_id_of(fs::parent_of(path));
  return std::none_of(groups_.begin(), groups_.end(), [&](const auto& named) {
    return named.second.label.run == run && named.second.label.step >= step && named.second.is_unread();
  });
}

Stamp IndexState::newest_stamp() const { return parts_.empty() ? 0 : parts_.rbegin()->second.label.stamp; }

void IndexState::start_group(std::string_view path, std::optional<std::uint64_t> step) {
  const auto next = paths_.lower_bound(cat(path, '/'));
  const bool has_records = paths_.contains(path) || (next != paths_.end() && fs::is_beneath(next->first, path));
  if (has_records || group_of(path) != kLoose) return;
  groups_[group_id_of(path)].label = {
      .group = group_id_of(path), .run = group_id_of(fs::parent_of(path)), .step = step};
}

std::map<GroupId, Draft> IndexState::find_changes(const Manifest& manifest, Stamp stamp) const {
  std::map<GroupId, Draft> drafts;
  const auto want = [&](const Record& record, Change::State state) {
    const auto old = paths_.find(record.entry.path);
    const bool is_new = old == paths_.end();
    if (!is_new && old->second.change.state == state && as_it_counts(old->second.change) == record) return;
    Part& part = drafts[is_new ? group_of(record.entry.path) : old->second.part->second.label.group].part;
    part.changes.push_back({record, stamp, state});
    if (is_new) ++part.paths;
  };
  for (const auto& [path, record] : manifest.records) want(record, Change::State::live);
  for (const auto& [path, record] : manifest.pruned) {
    if (!manifest.records.contains(path)) want(record, Change::State::pruned);
  }
  for (const auto& [path, stored] : paths_) {
    if (!manifest.records.contains(path) && !manifest.pruned.contains(path))
      want({{.path = path}}, Change::State::removed);
  }
  return drafts;
}

void IndexState::absorb_parts(std::map<GroupId, Draft>& drafts) const {
  std::set<const Parts::value_type*> absorbed;
  std::set<std::string> changed;
  for (auto& [id, draft] : drafts) {
    for (const Change& change : draft.part.changes) changed.insert(change.record.entry.path);
    const auto group = groups_.find(id);
    if (group == groups_.end()) continue;
    std::size_t size = draft.part.changes.size();
    for (auto part = group->second.parts.rbegin(); part != group->second.parts.rend(); ++part) {
      if (id == kLoose && (*part)->second.size > 2 * size + kAlwaysAbsorbed) break;
      size += (*part)->second.size;
      absorbed.insert(*part);
      draft.absorbs.push_back((*part)->first);
    }
  }
  for (const auto& [path, stored] : paths_) {
    if (absorbed.contains(stored.part) && !changed.contains(path))
      drafts.at(stored.part->second.label.group).part.changes.push_back(stored.change);
  }
}

std::vector<Draft> IndexState::plan(const Manifest& manifest, std::optional<WatchPhase> new_phase, Stamp stamp,
                                    bool rewrite) const {
  std::map<GroupId, Draft> drafts = find_changes(manifest, stamp);
  for (const GroupId& id : rewrite ? short_groups() : std::set<GroupId>()) drafts.try_emplace(id);
  // Every reader reads the loose parts, so that is where a watch's end goes.
  const bool needs_loose = new_phase && new_phase != phase() && (drafts.empty() || new_phase == WatchPhase::last_round);
  if (rewrite || needs_loose) drafts.try_emplace(kLoose);
  absorb_parts(drafts);
  // A writer that is no sender may absorb the part that named the phase, and must then name it itself.
  const auto absorbs_phase = [&](const Draft& draft) {
    const auto names_phase = [&](const std::string& name) { return name == phase_part()->first; };
    return phase_part() != nullptr && std::any_of(draft.absorbs.begin(), draft.absorbs.end(), names_phase);
  };

  std::map<GroupId, std::uint64_t> paths = count_paths();
  const std::uint64_t groups = stored_group_count();
  std::vector<Draft> ordered;
  for (auto& [id, draft] : drafts) {
    Part& part = draft.part;
    if (id != kLoose) draft.label = groups_.at(id).label;
    draft.label.stamp = stamp;
    draft.label.phase = !new_phase && absorbs_phase(draft) ? phase() : new_phase;
    const auto is_removed = [](const Change& change) { return change.state == Change::State::removed; };
    draft.label.ends_group = id != kLoose && std::all_of(part.changes.begin(), part.changes.end(), is_removed);
    part.id = manifest.id;
    part.watches_ended = new_phase == WatchPhase::last_round ? stamp : watches_ended_;
    part.groups = groups;
    part.paths += paths[id];
    if (draft.label.ends_group) part.changes.clear();
    ordered.push_back(std::move(draft));
  }
  return ordered;
}

}  // namespace ptx::store
