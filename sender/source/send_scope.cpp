#include "sender/source/send_scope.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"

namespace ptx::sender {
namespace {

/// After this many rounds, new names are only reported, and only once.
constexpr unsigned kMostArrivals = 16;
const Problem kKeptGaining{Reason::unlisted, "the folder could not be listed in full, since it kept gaining files",
                           true};

bool was_fresh(const Snapshot& snapshot, const Entry& entry) { return is_fresh(entry, snapshot.listed_at_ns); }

Scan in_scan_order(Scan scan) {
  std::vector<EntryIndex> order(scan.entries.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](EntryIndex a, EntryIndex b) { return path_less(scan.entries[a].path, scan.entries[b].path); });
  return std::move(scan).take(order);
}

/// The reason that the nearest entry above `path` gives, if it gives one.
Problem why_gone(std::string_view path, const Scan& found,
                 const std::unordered_map<std::string, std::size_t>& by_path) {
  while (!path.empty() && !by_path.contains(std::string(path))) path = fs::parent_of(path);
  const Entry* above = path.empty() ? nullptr : &found.entries[by_path.at(std::string(path))];
  return above != nullptr && above->lacks_data() ? above->problem() : kVanished.problem;
}

}  // namespace

void SendScope::widen() {
  *this = {};
  wide_ = true;
}

void SendScope::note_saves(const Snapshot& snapshot) {
  std::string_view last;
  for (EntryIndex index = 0; index < snapshot.listing.size(); ++index) {
    const Entry& entry = snapshot.listing[index];
    const std::string_view folder = entry.is_folder() ? std::string_view(entry.path) : fs::parent_of(entry.path);
    if (folder == last) continue;
    const bool is_data = entry.is_folder() || (snapshot.files[index] && !snapshot.files[index]->is_log());
    if (is_data && (was_fresh(snapshot, entry) || entry.is_in_save_folder())) saving_folders_.emplace(last = folder);
  }
}

std::vector<EntryIndex> SendScope::narrow_to_saves(const Snapshot& snapshot, const Receipt& receipt,
                                                   const Format& format) {
  const auto may_be_unfinished = [&](const Entry& entry, EntryIndex index) {
    if (contains(receipt.declined, index)) return false;
    if (entry.is_folder()) return saving_folders_.contains(entry.path);
    // One that has trouble is named already.
    if (!snapshot.files[index] || (snapshot.files[index]->trouble() && !contains(receipt.held, index))) return false;
    if (entry.is_in_save_folder()) return true;
    if (snapshot.files[index]->is_log()) return false;
    const checkpoint::Wholeness wholeness = format(index);
    // A later revision was seen to be quiet, which with a whole format is evidence enough.
    if (wholeness == checkpoint::Wholeness::whole && entry.revision != 0) return false;
    return wholeness == checkpoint::Wholeness::cut || was_fresh(snapshot, entry);
  };
  note_saves(snapshot);
  ++arrivals_;
  settled_.clear();
  std::vector<EntryIndex> open;
  for (EntryIndex index = 0; index < snapshot.listing.size(); ++index) {
    if (may_be_unfinished(snapshot.listing[index], index)) {
      open.push_back(index);
    } else if (snapshot.files[index]) {
      settled_.push_back(snapshot.files[index]);
    }
  }
  std::sort(settled_.begin(), settled_.end());
  return open;
}

bool SendScope::is_settled(const Entry& entry, const std::shared_ptr<SourceFile>& file, bool is_gone) const {
  // A link moves only when all that it could lead to is taken in too.
  if (entry.kind == EntryKind::link) return !wide_;
  if (arrivals_ == 0 || !file || file->trouble()) return false;
  return is_gone || std::binary_search(settled_.begin(), settled_.end(), file);
}

Scan SendScope::apply(const Snapshot& listed, Scan found) {
  if (!wide_) note_saves(listed);
  std::unordered_map<std::string, std::size_t> by_path;
  for (std::size_t i = 0; i < found.entries.size(); ++i) by_path.emplace(found.entries[i].path, i);

  Scan result;
  std::vector<bool> is_new(found.entries.size(), true);
  for (EntryIndex index = 0; index < listed.listing.size(); ++index) {
    const Entry& entry = listed.listing[index];
    const std::shared_ptr<SourceFile>& file = listed.files[index];
    const auto place = by_path.find(entry.path);
    const Entry* now = place == by_path.end() ? nullptr : &found.entries[place->second];
    if (now != nullptr) is_new[place->second] = false;
    const bool was_file = file || entry.reason() == Reason::changing;
    // What may have entries beneath it stays a folder.
    if (is_settled(entry, file, now == nullptr) ||
        (now == nullptr ? !was_file : entry.is_folder() && !now->is_folder())) {
      result.add(entry, file);
      if (now != nullptr)
        std::tie(result.entries.back().save, result.entries.back().role) = std::tie(now->save, now->role);
    } else if (now == nullptr) {
      result.add(skipped_entry(entry, why_gone(entry.path, found, by_path)));
    } else {
      const std::shared_ptr<SourceFile>& newer = found.files[place->second];
      if (now->is_folder() && !entry.is_folder()) saving_folders_.insert(entry.path);
      if (newer && !newer->is_log() && !(file && newer->listed().unchanged_since(file->listed())))
        saving_folders_.emplace(fs::parent_of(entry.path));
      result.add(*now, newer);
    }
  }
  add_new_names(listed, result, found, is_new);
  return in_scan_order(std::move(result));
}

void SendScope::add_new_names(const Snapshot& listed, Scan& result, Scan& found, const std::vector<bool>& is_new) {
  const std::span<const Entry> entries = listed.listing.entries();
  const bool has_given_up =
      std::any_of(entries.begin(), entries.end(), [](const Entry& entry) { return entry.problem() == kKeptGaining; });
  std::set<std::pair<std::string, std::string>> listed_saves;
  for (const Entry& entry : result.entries) {
    if (entry.save) listed_saves.emplace(entry.save->run, entry.save->key);
  }
  const auto is_destination = [&](std::string_view path) {
    return std::find(found.destinations.begin(), found.destinations.end(), path) != found.destinations.end();
  };
  for (std::size_t i = 0; i < found.entries.size(); ++i) {
    const Entry& entry = found.entries[i];
    const std::string_view folder = fs::parent_of(entry.path);
    if (!is_new[i]) continue;
    if (!wide_) {
      const bool is_later_save = entry.save && entry.save->kind == Save::Kind::counted &&
                                 !listed_saves.contains({entry.save->run, entry.save->key});
      if (!saving_folders_.contains(folder) || is_later_save || is_destination(folder) || is_destination(entry.path))
        continue;
      if (arrivals_ >= kMostArrivals) {
        if (!has_given_up) result.add(skipped_entry(entry.path, kKeptGaining));
        continue;
      }
      if (entry.is_folder()) saving_folders_.insert(entry.path);
    }
    result.add(entry, std::move(found.files[i]));
  }
}

}  // namespace ptx::sender
