#include "common/checkpoint/arrival_order.hpp"

#include <map>

#include "common/checkpoint/markers.hpp"
#include "common/checkpoint/table.hpp"
#include "common/fs/path.hpp"

namespace ptx::checkpoint {
namespace {

/// Builds an order in which each entry comes once, and after the folders above it.
class Ordering {
 public:
  explicit Ordering(std::span<const Entry> entries) : entries_(entries), placed_(entries.size()) {
    for (EntryIndex index = 0; index < entries.size(); ++index) {
      const Entry& entry = entries[index];
      if (entry.is_folder()) folders_.emplace(entry.path, index);
      if (is_model_companion(fs::name_of(entry.path))) companions_.emplace(fs::parent_of(entry.path), index);
    }
  }

  void add(EntryIndex index) {
    if (placed_[index]) return;
    placed_[index] = true;
    for (auto above = fs::parent_of(entries_[index].path); !above.empty(); above = fs::parent_of(above)) {
      const auto folder = folders_.find(above);
      if (folder == folders_.end()) continue;
      add(folder->second);
      break;
    }
    order_.push_back(index);
  }

  /// Its folders one by one, and then its loose files. In each the model goes first.
  void add(const RankedSave& save) {
    const auto place = [&](EntryIndex index) {
      const std::string_view top = entries_[index].top_of_save();
      const bool is_loose = !entries_[index].is_folder() && top == entries_[index].path;
      return std::tuple(is_loose, is_loose ? "" : top, entries_[index].role != Role::model, index);
    };
    std::vector<EntryIndex> members = save.members;
    std::sort(members.begin(), members.end(), [&](EntryIndex a, EntryIndex b) { return place(a) < place(b); });
    for (const EntryIndex index : members) add(index);
  }

  /// A tokenizer is often saved once, beside the checkpoints.
  void add_companions_in(std::string_view folder) {
    const auto [first, last] = companions_.equal_range(folder);
    std::for_each(first, last, [&](const auto& companion) { add(companion.second); });
  }

  std::vector<EntryIndex> finish() && {
    for (EntryIndex index = 0; index < entries_.size(); ++index) add(index);
    return std::move(order_);
  }

 private:
  std::span<const Entry> entries_;
  std::map<std::string_view, EntryIndex> folders_;
  std::multimap<std::string_view, EntryIndex> companions_;
  std::vector<bool> placed_;
  std::vector<EntryIndex> order_;
};

}  // namespace

std::vector<EntryIndex> arrival_order(std::span<const Entry> entries) {
  const Table table = read_table(entries);
  Ordering order(entries);
  for (const Run& run : table.runs) {
    for (const RankedSave& save : run.saves) {
      if (save.summary.unfinished || save.row->kind == Save::Kind::unknown) continue;
      if (save.summary.latest) order.add_companions_in(run.folder);
      order.add(save);
      if (!save.summary.latest) continue;
      for (const RankedSave& other : run.saves) {
        if (other.summary.best) order.add(other);
      }
    }
  }
  for (const Run& run : table.runs) {
    for (const RankedSave& save : run.saves) order.add(save);
  }
  return plan_naming(find_markers(entries), std::move(order).finish()).order;
}

}  // namespace ptx::checkpoint
