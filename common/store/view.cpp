#include "common/store/view.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/store/parts.hpp"

namespace ptx::store {
namespace {

template <typename Index, typename Key>
std::vector<RecordedFile> uses_in(const Index& index, const Key& key) {
  std::vector<RecordedFile> uses;
  for (auto [next, end] = index.equal_range(key); next != end; ++next) uses.push_back(next->second);
  return uses;
}

template <typename Index, typename Key>
void erase_use(Index& index, const Key& key, const StoredFile& file) {
  const auto [begin, end] = index.equal_range(key);
  index.erase(std::find_if(begin, end, [&](const auto& named) { return named.second.file == &file; }));
}

/// What is whole never gives way to what is not. Otherwise the later one has the name.
auto right_of(const RecordedFile& use) {
  const Known& record = *use.record;
  const bool is_whole = record.row ? record.is_whole() : !use.file->is_cut;
  return std::tuple(use.file->entry.kind != EntryKind::skipped, record.standing == Validity::live, is_whole,
                    record.row ? record.age() : use.file->age, record.label.number, record.id(), use.file);
}

/// A doubtful commit may have lost its objects, so it makes no other a duplicate.
bool is_sure(const Known& commit) { return commit.standing == Validity::live; }

std::set<std::string_view> paths_of(const Record& record) {
  std::set<std::string_view> paths;
  for (const StoredFile& file : record.files) paths.insert(file.entry.path);
  return paths;
}

}  // namespace

Known& View::add(const Label& label) {
  std::shared_ptr<Known>& known = records_[label.id];
  if (!known) {
    known = std::make_shared<Known>();
    known->label = label;
    highest_ = std::max({highest_, label.number, label.sequence});
  }
  return *known;
}

void View::fill(Record record) {
  Known& known = add(record.label);
  if (std::exchange(known.is_read, true)) return;
  static_cast<Record&>(known) = std::move(record);
  for (const StoredFile& file : known.files) {
    by_path_.emplace(file.entry.path, RecordedFile{&known, &file});
    if (file.content) by_id_.emplace(file.content->id, RecordedFile{&known, &file});
  }
}

void View::erase(const Tag& id) {
  const auto node = records_.extract(id);
  if (!node) return;
  node.mapped()->standing = Validity::gone;
  for (const StoredFile& file : node.mapped()->files) {
    erase_use(by_path_, file.entry.path, file);
    if (file.content) erase_use(by_id_, file.content->id, file);
  }
}

void View::settle() {
  std::multimap<Tag, const Known*> drops;
  for (const auto& [id, record] : records_) {
    if (!record->is(RecordKind::drop)) continue;
    for (const Tag& target : record->targets) drops.emplace(target, record.get());
  }
  std::set<Tag> replaced;
  const Known* last = nullptr;
  for (const auto& [id, record] : records_) {
    record->standing = Validity::live;
    if (!record->is(RecordKind::commit)) continue;
    for (auto [drop, end] = drops.equal_range(record->claim); drop != end; ++drop) {
      const std::vector<Tag>& spares = drop->second->spares;
      if (std::find(spares.begin(), spares.end(), id) == spares.end()) record->standing = Validity::doubtful;
    }
    if (record->standing == Validity::live) replaced.insert(record->targets.begin(), record->targets.end());
    if (last == nullptr || record->label.number > last->label.number) last = record.get();
  }
  phase_ = last == nullptr ? Phase::single : last->label.phase;
  for (const auto& [id, record] : records_) {
    if (replaced.contains(id)) record->standing = Validity::replaced;
    if (drops.contains(id)) record->standing = Validity::dropped;
    // A watch's first commit may be hours away.
    if (record->is(RecordKind::claim) && record->protects() && record->label.phase == Phase::watching &&
        (last == nullptr || record->label.number >= last->label.number))
      phase_ = Phase::watching;
  }
  join_parts();
}

/// A save whose parts are as they were stays in its place, since readers point to its files.
void View::join_parts() {
  Records joined;
  complete_.clear();
  joined_by_path_.clear();
  for (const auto& [whole, parts] : group_parts(records_)) {
    if (parts.are_all_there) complete_.insert(whole);
    if (parts.read.empty()) continue;
    std::shared_ptr<Known>& save = joined[whole] = joined_[whole];
    if (!save || save->parts != parts.read) save = join(parts);
    update_joined(*save, parts);
    for (const StoredFile& file : save->files)
      joined_by_path_.emplace(file.entry.path, RecordedFile{save.get(), &file});
  }
  joined_ = std::move(joined);
}

std::map<std::string_view, std::vector<const Known*>> View::runs() const {
  std::map<std::string_view, std::vector<const Known*>> runs;
  for (const auto& [id, record] : records_) {
    if (record->row && record->is_visible() && !record->is_part()) runs[record->row->run].push_back(record.get());
  }
  for (const auto& [whole, save] : joined_) runs[save->row->run].push_back(save.get());
  return runs;
}

std::vector<RecordedFile> View::at(std::string_view path) const { return uses_in(by_path_, path); }

std::vector<RecordedFile> View::with_id(const Hash& id) const { return uses_in(by_id_, id); }

std::vector<RecordedFile> View::beneath(std::string_view folder, std::size_t most) const {
  std::vector<RecordedFile> uses;
  for (auto next = by_path_.lower_bound(cat(folder, '/'));
       next != by_path_.end() && uses.size() < most && fs::is_beneath(next->first, folder); ++next) {
    uses.push_back(next->second);
  }
  return uses;
}

std::vector<RecordedFile> View::versions_of(std::string_view path) const {
  std::vector<RecordedFile> uses = at(path);
  std::erase_if(uses, [](const RecordedFile& use) { return !use.record->is_visible() || use.record->is_part(); });
  for (const RecordedFile& use : uses_in(joined_by_path_, path)) uses.push_back(use);
  std::sort(uses.begin(), uses.end(),
            [](const RecordedFile& a, const RecordedFile& b) { return right_of(a) > right_of(b); });
  return uses;
}

Entitlement View::naming_of(const Known& save) const {
  std::map<const Known*, std::size_t> shared;  // For each that comes before it, how many of its files that one has.
  std::size_t files = 0;
  for (const StoredFile& file : save.files) {
    files += file.has_data() ? 1 : 0;
    for (const RecordedFile& other : versions_of(file.entry.path)) {
      if (other.record == &save) break;
      const bool is_same = file.entry.is_folder() ? other.file->entry.is_folder() : file.has_data_of(*other.file);
      if (other.record->row || (!is_same && file.has_data()))
        shared[other.record] += is_same && file.has_data() ? 1 : 0;
    }
  }
  if (shared.empty()) return Entitlement::own;
  const auto has_all = [&](const auto& other) { return other.second == files && is_sure(*other.first); };
  return std::any_of(shared.begin(), shared.end(), has_all) ? Entitlement::duplicate : Entitlement::displaced;
}

Entitlement View::naming_of(const RecordedFile& use) const {
  if (use.record->row) return naming_of(*use.record);
  Entitlement naming = Entitlement::own;
  bool has_passed = false;
  for (const RecordedFile& other : versions_of(use.file->entry.path)) {
    has_passed = has_passed || other.file == use.file;
    const bool is_same = !use.file->has_data() || (use.file->has_data_of(*other.file) && is_sure(*other.record));
    // A save keeps its members, whichever came first.
    if (is_same && (!has_passed || (other.record->row && naming_of(*other.record) == Entitlement::own)))
      return Entitlement::duplicate;
    if (!has_passed) naming = Entitlement::displaced;
  }
  return naming;
}

bool View::is_overtaken(const RecordedFile& claimed) const {
  const Entry& entry = claimed.file->entry;
  // A later save of a folder stands for all of it, whatever its files are called.
  for (std::string_view above = fs::parent_of(entry.path); !above.empty(); above = fs::parent_of(above)) {
    for (const auto& [record, file] : at(above)) {
      if (record->row && record->row->is_folder && file->age > claimed.record->label.number) return true;
    }
  }
  const std::vector<RecordedFile> uses = at(entry.path);
  return std::any_of(uses.begin(), uses.end(), [&](const RecordedFile& use) {
    const Entry& stored = use.file->entry;
    return use.record->is(RecordKind::commit) &&
           (use.file->age > claimed.record->label.number || use.file->has_data_of(*claimed.file) ||
            (stored.size == entry.size && stored.mtime_ns == entry.mtime_ns));
  });
}

std::vector<const Known*> find_pieces(std::span<const Known* const> run) {
  std::multimap<std::string_view, const Known*> by_key;
  for (const Known* save : run) {
    if (save->row->kind >= Save::Kind::rolling && save->parts.empty()) by_key.emplace(save->row->key, save);
  }
  std::vector<const Known*> pieces;
  for (const auto& [key, save] : by_key) {
    const auto is_its_rest = [&, one = save](const auto& named) {
      const Known& other = *named.second;
      if (other.seat == one->seat || one->age() <= other.started || other.age() <= one->started) return false;
      const std::set<std::string_view> ours = paths_of(*one);
      const std::set<std::string_view> theirs = paths_of(other);
      return !std::includes(ours.begin(), ours.end(), theirs.begin(), theirs.end());
    };
    const auto [begin, end] = by_key.equal_range(key);
    if (std::any_of(begin, end, is_its_rest)) pieces.push_back(save);
  }
  return pieces;
}

std::vector<const Known*> find_tips(std::span<const Known* const> run) {
  std::map<store::Tag, const Known*> last;
  for (const Known* save : run) {
    const Known*& tip = last[save->branch];
    if (tip == nullptr || save->label.sequence > tip->label.sequence) tip = save;
  }
  std::vector<const Known*> tips;
  for (const auto& [branch, tip] : last) {
    const auto goes_on_from_it = [&, end = tip](const auto& other) {
      return other.second != end &&
             std::all_of(run.begin(), run.end(),
                         [&](const Known* save) {
                           return !end->descends_from(*save) || save->row->kind < Save::Kind::numbered ||
                                  !save->is_whole() || other.second->descends_from(*save);
                         }) &&
             other.second->label.sequence > end->label.sequence;
    };
    if (std::none_of(last.begin(), last.end(), goes_on_from_it)) tips.push_back(tip);
  }
  std::sort(tips.begin(), tips.end(), [](auto* a, auto* b) { return a->label.sequence > b->label.sequence; });
  return tips;
}

std::map<const Known*, Save> order_rows(std::span<const Known* const> run) {
  std::map<Tag, std::uint64_t> last_written;
  for (const Known* save : run) {
    std::uint64_t& last = last_written[save->branch];
    if (save->is_whole() && save->row->kind >= Save::Kind::rolling) last = std::max(last, save->label.sequence);
  }
  std::set<std::uint64_t> order;
  for (const auto& [branch, last] : last_written) order.insert(last);

  // Within a branch, its sender's own order stays in the lower bits.
  constexpr unsigned kOwnBits = 40;
  constexpr std::uint64_t kMostOwn = (std::uint64_t{1} << kOwnBits) - 1;
  const std::vector<const Known*> tips = find_tips(run);
  std::map<const Known*, Save> rows;
  for (const Known* save : run) {
    Save& row = rows[save] = *save->row;
    const auto tip =
        std::find_if(tips.begin(), tips.end(), [&](const Known* one) { return one->descends_from(*save); });
    if (tips.size() > 1 && tip != tips.end()) row.branch = static_cast<unsigned>(tip - tips.begin()) + 1;
    const std::uint64_t rank = std::distance(order.begin(), order.find(last_written[save->branch]));
    row.witness = hash_of(bytes_of(row.run));
    row.seen_at = (rank << kOwnBits) | std::min(row.seen_at, kMostOwn);
    row.key += to_hex(save->id());  // Each commit is a save of its own.
  }
  for (const Known* piece : find_pieces(run)) {
    // A faster machine's later saves are pieces too, though the other has yet to send its own.
    for (const Known* save : run) {
      if (save->branch != piece->branch || save->age() < piece->age() || save->row->kind < Save::Kind::rolling)
        continue;
      rows[save].fault = Save::Fault::incomplete;
      rows[save].culprit = "what another machine has sent under its name";
    }
  }
  return rows;
}

}  // namespace ptx::store
