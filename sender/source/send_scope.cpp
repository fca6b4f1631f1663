#include "sender/source/send_scope.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"

namespace ptx::sender {
namespace {

/// After this many rounds for new names, those that are left are named.
constexpr unsigned kMostTimesGrown = 16;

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

SendScope::Doubts SendScope::look_again(const Snapshot& snapshot, const Receipt& receipt, const Look& look,
                                        const Format& format) {
  note_saves(snapshot);
  reopened_.emplace();
  Doubts doubts;
  for (EntryIndex index = 0; index < snapshot.listing.size(); ++index) {
    const Entry& entry = snapshot.listing[index];
    if (contains(receipt.declined, index)) continue;
    const std::string_view checkpoint = entry.is_in_save_folder() ? entry.top_of_save() : "";
    if (entry.is_folder() && saving_folders_.contains(entry.path) && times_grown_ < kMostTimesGrown) {
      const std::optional<fs::Status> now = look(index);
      doubts.has_new_names = doubts.has_new_names || (now && now->mtime_ns != entry.mtime_ns);
    }
    // One that has trouble is named already.
    const SourceFile* file = snapshot.files[index].get();
    if (file == nullptr || (file->trouble() && !contains(receipt.held, index)) || file->is_log()) continue;
    const checkpoint::Wholeness wholeness = format(index);
    // A later revision was seen to be quiet, which with a whole format is evidence enough.
    if (checkpoint.empty() && wholeness == checkpoint::Wholeness::whole && entry.revision != 0) continue;
    if (checkpoint.empty() && wholeness != checkpoint::Wholeness::cut && !was_fresh(snapshot, entry)) continue;
    const std::optional<fs::Status> now = look(index);
    if (!now || now->unchanged_since(file->listed())) continue;
    doubts.changed_files.push_back(entry.path);
    reopened_->emplace(checkpoint.empty() ? std::string_view(entry.path) : checkpoint);
  }
  if (doubts.has_new_names) ++times_grown_;
  return doubts;
}

bool SendScope::is_settled(const Entry& entry, const SourceFile* file) const {
  // A link moves only when all that it could lead to is taken in too.
  if (entry.kind == EntryKind::link) return !wide_;
  if (!reopened_ || file == nullptr || file->trouble()) return false;
  for (std::string_view path = entry.path; !path.empty(); path = fs::parent_of(path)) {
    if (reopened_->contains(path)) return false;
  }
  return true;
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
    if (is_settled(entry, file.get()) || (now == nullptr ? !was_file : entry.is_folder() && !now->is_folder())) {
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
  add_new_names(result, found, is_new);
  return in_scan_order(std::move(result));
}

void SendScope::add_new_names(Scan& result, Scan& found, const std::vector<bool>& is_new) {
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
      if (times_grown_ == kMostTimesGrown) {
        result.add(skipped_entry(
            entry.path,
            {Reason::unlisted, "the folder could not be listed in full, since it kept gaining files", true}));
        continue;
      }
      if (entry.is_folder()) saving_folders_.insert(entry.path);
    }
    result.add(entry, std::move(found.files[i]));
  }
}

}  // namespace ptx::sender
