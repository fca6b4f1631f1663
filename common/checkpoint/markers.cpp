#include "common/checkpoint/markers.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"

namespace ptx::checkpoint {
namespace {

/// What a marker's or pointer's folder holds.
struct Surroundings {
  std::vector<EntryIndex> children;
  std::vector<EntryIndex> descendants;
};

bool is_marker(const Entry& entry) {
  const std::string_view name = fs::name_of(entry.path);
  return entry.kind == EntryKind::file &&
         (entry.role == Role::marker || is_pointer(name) || layout_marked_by(name) != nullptr);
}

class MarkerSearch {
 public:
  explicit MarkerSearch(std::span<const Entry> entries) : entries_(entries) {}

  std::vector<Marker> run() {
    std::vector<EntryIndex> candidates;
    for (EntryIndex index = 0; index < entries_.size(); ++index) {
      if (!is_marker(entries_[index])) continue;
      candidates.push_back(index);
      surroundings_.try_emplace(fs::parent_of(entries_[index].path));
    }
    if (candidates.empty()) return {};
    gather();
    std::vector<Marker> markers;
    for (const EntryIndex candidate : candidates) {
      Marker marker = examine(candidate);
      if (!marker.vouches_for.empty()) markers.push_back(std::move(marker));
    }
    // One that vouches for another also vouches for all that the other does.
    std::stable_sort(markers.begin(), markers.end(),
                     [](const Marker& a, const Marker& b) { return a.vouches_for.size() < b.vouches_for.size(); });
    return markers;
  }

 private:
  [[nodiscard]] std::string_view name(EntryIndex index) const { return fs::name_of(entries_[index].path); }

  void gather() {
    for (EntryIndex index = 0; index < entries_.size(); ++index) {
      const std::string_view parent = fs::parent_of(entries_[index].path);
      for (std::string_view above = parent;; above = fs::parent_of(above)) {
        if (const auto found = surroundings_.find(above); found != surroundings_.end()) {
          if (above == parent) found->second.children.push_back(index);
          found->second.descendants.push_back(index);
        }
        if (above.empty()) break;
      }
    }
  }

  [[nodiscard]] Marker examine(EntryIndex index) const {
    const std::string_view folder = fs::parent_of(entries_[index].path);
    const Surroundings& around = surroundings_.at(folder);
    Marker marker{.entry = index, .is_pointer = is_pointer(name(index))};
    const auto add = [&](const std::vector<EntryIndex>& from, auto wanted) {
      std::copy_if(from.begin(), from.end(), std::back_inserter(marker.vouches_for),
                   [&](EntryIndex other) { return other != index && !entries_[other].is_folder() && wanted(other); });
    };
    if (entries_[index].role == Role::marker) {
      add(around.descendants, [&](EntryIndex other) { return entries_[other].save != nullptr; });
    } else if (marker.is_pointer) {
      add(around.descendants, [&](EntryIndex other) {
        const SharedSave& row = entries_[other].save;
        return holds_tensors(name(other)) || (row && row->run == folder && !row->counters.empty());
      });
    } else {
      const bool is_for_weights = layout_marked_by(name(index))->marker_is_for_weights;
      add(around.children,
          [&](EntryIndex other) { return is_for_weights ? is_weights(name(other)) : precedes_marker(name(other)); });
    }
    return marker;
  }

  std::span<const Entry> entries_;
  std::map<std::string_view, Surroundings> surroundings_;
};

}  // namespace

std::vector<Marker> find_markers(std::span<const Entry> entries) { return MarkerSearch(entries).run(); }

Naming plan_naming(std::span<const Marker> markers, std::vector<EntryIndex> batch,
                   const std::function<Change(EntryIndex)>& change_of) {
  Naming naming{.order = std::move(batch)};
  if (markers.empty()) return naming;
  // Each entry's place in the batch, and how many steps after the entry of that place it comes.
  std::unordered_map<EntryIndex, std::pair<std::size_t, std::size_t>> places;
  for (const EntryIndex entry : naming.order) places.emplace(entry, std::pair(places.size(), 0));
  const auto change = [&](EntryIndex entry) { return change_of ? change_of(entry) : Change::added; };
  for (const Marker& marker : markers) {
    const auto own = places.find(marker.entry);
    if (own == places.end()) continue;
    Change most = Change::none;
    for (const EntryIndex file : marker.vouches_for) {
      const auto place = places.find(file);
      if (place == places.end()) continue;
      own->second = std::max(own->second, {place->second.first, place->second.second + 1});
      most = std::max(most, change(file));
    }
    // A marker that is right already may stay while files that it lacked are filled in.
    const Change its_own = change(marker.entry);
    if (its_own == Change::replaced ? most != Change::none : its_own == Change::none && most == Change::replaced)
      naming.withdrawn.push_back(marker.entry);
  }
  // The greater marker goes first, since it vouches for the lesser.
  std::reverse(naming.withdrawn.begin(), naming.withdrawn.end());
  std::stable_sort(naming.order.begin(), naming.order.end(),
                   [&](EntryIndex a, EntryIndex b) { return places.at(a) < places.at(b); });
  return naming;
}

Problem explain_held_back(std::string_view failed_path) {
  return {Reason::held_back, cat("it is held back with its checkpoint, for want of ", quote(failed_path))};
}

}  // namespace ptx::checkpoint
