#include "common/checkpoint/markers.hpp"

#include <algorithm>
#include <set>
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

const Layout* layout_that_names(std::string_view name) {
  const std::span<const Layout> all = layouts();
  const auto found = std::find_if(
      all.begin(), all.end(), [&](const Layout& layout) { return name == layout.marker || name == layout.pointer; });
  return found == all.end() ? nullptr : &*found;
}

class MarkerSearch {
 public:
  explicit MarkerSearch(std::span<const Entry> entries) : entries_(entries) {}

  std::vector<Marker> run() {
    std::vector<EntryIndex> candidates;
    for (EntryIndex index = 0; index < entries_.size(); ++index) {
      if (entries_[index].kind != EntryKind::file || layout_that_names(name(index)) == nullptr) continue;
      candidates.push_back(index);
      surroundings_.try_emplace(fs::parent_of(entries_[index].path));
    }
    if (candidates.empty()) return {};
    gather();
    const Folders folders(entries_);
    std::vector<Marker> markers;
    for (const EntryIndex candidate : candidates) {
      Marker marker = examine(candidate, folders);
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

  [[nodiscard]] Marker examine(EntryIndex index, const Folders& folders) const {
    const std::string_view folder = fs::parent_of(entries_[index].path);
    const Surroundings& around = surroundings_.at(folder);
    const Layout& layout = *layout_that_names(name(index));
    const Layout* own = folders.layout_at(folder);
    Marker marker{.entry = index, .is_pointer = name(index) == layout.pointer};
    const auto add = [&](const std::vector<EntryIndex>& from, auto wanted) {
      std::copy_if(from.begin(), from.end(), std::back_inserter(marker.vouches_for),
                   [&](EntryIndex other) { return other != index && !entries_[other].is_folder() && wanted(other); });
    };
    if (own != nullptr && own->marker == name(index)) {
      add(around.descendants, [](EntryIndex) { return true; });
    } else if (marker.is_pointer) {
      add(around.descendants,
          [&](EntryIndex other) { return layout.signs.match(name(other)) || layout.files.match(name(other)); });
    } else {
      add(around.children, [&](EntryIndex other) {
        const bool counts = layout.marker_is_for_weights ? is_weights(name(other)) : precedes_marker(name(other));
        return counts && layout_that_names(name(other)) == nullptr;
      });
    }
    return marker;
  }

  std::span<const Entry> entries_;
  std::map<std::string_view, Surroundings> surroundings_;
};

}  // namespace

Folders::Folders(std::span<const Entry> entries) {
  std::map<std::string_view, std::vector<std::string_view>> candidates;
  std::set<std::string_view> declared;
  std::string_view last;
  for (const Entry& entry : entries) {
    // A folder may be left implicit.
    const std::string_view folder = entry.is_folder() ? std::string_view(entry.path) : fs::parent_of(entry.path);
    if (entry.kind == EntryKind::checkpoint || (entry.is_folder() && entry.extras->declared)) declared.insert(folder);
    if (std::exchange(last, folder) != folder && step_of_folder(fs::name_of(folder))) candidates.try_emplace(folder);
  }
  for (const std::string_view folder : declared) candidates.try_emplace(folder);
  for (const Entry& entry : entries) {
    const auto parent = candidates.find(fs::parent_of(entry.path));
    if (parent != candidates.end()) parent->second.push_back(fs::name_of(entry.path));
  }
  // A guess must not swallow a whole run, as in sweep/0/checkpoint-500 beside sweep/0/model.pt.
  for (auto inner = candidates.begin(); inner != candidates.end(); ++inner) {
    if (!is_certain_name(fs::name_of(inner->first))) continue;
    for (auto above = fs::parent_of(inner->first); !above.empty(); above = fs::parent_of(above)) {
      if (!is_certain_name(fs::name_of(above)) && !declared.contains(above)) candidates.erase(above);
    }
  }
  for (const auto& [path, children] : candidates) {
    const Layout* layout = layout_of_folder(fs::name_of(path), children);
    if (layout == nullptr && declared.contains(path)) layout = &layout_of_declared(children);
    if (layout != nullptr && around(path).empty()) layouts_.emplace(path, layout);
  }
}

const Layout* Folders::layout_at(std::string_view path) const {
  const auto found = layouts_.find(path);
  return found == layouts_.end() ? nullptr : found->second;
}

std::string_view Folders::around(std::string_view path) const {
  if (layouts_.empty()) return {};
  while (!path.empty() && !layouts_.contains(path)) path = fs::parent_of(path);
  return path;
}

std::vector<Marker> find_markers(std::span<const Entry> entries) { return MarkerSearch(entries).run(); }

std::vector<EntryIndex> put_markers_last(std::vector<EntryIndex> order, std::span<const Marker> markers) {
  if (markers.empty()) return order;
  std::vector<std::pair<std::size_t, std::size_t>> places(order.size());
  for (std::size_t place = 0; place < order.size(); ++place) places[order[place]] = {place, 0};
  for (const Marker& marker : markers) {
    for (const EntryIndex file : marker.vouches_for) {
      places[marker.entry] = std::max(places[marker.entry], {places[file].first, places[file].second + 1});
    }
  }
  std::stable_sort(order.begin(), order.end(), [&](EntryIndex a, EntryIndex b) { return places[a] < places[b]; });
  return order;
}

Problem explain_held_back(std::string_view failed_path) {
  return {Reason::held_back, cat("it is held back with its checkpoint, for want of ", quote(failed_path))};
}

}  // namespace ptx::checkpoint
