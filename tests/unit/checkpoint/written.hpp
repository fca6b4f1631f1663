#pragma once

#include <set>

#include "common/checkpoint/find_saves.hpp"
#include "common/checkpoint/retention.hpp"
#include "common/checkpoint/selection.hpp"
#include "common/fs/path.hpp"

namespace ptx::test {

using Names = std::set<std::string>;

/// The files of the folder `r`, as a trainer has written them.
class Written {
 public:
  Written() = default;
  /// Each list is one save.
  Written(std::initializer_list<std::vector<std::string>> saves) {
    for (const std::vector<std::string>& names : saves) save(names);
  }

  /// Its files come a millisecond apart, and ten minutes after the last save.
  void save(const std::vector<std::string>& names, std::uint64_t size = kMiB) {
    now_ += std::chrono::minutes(10);
    for (const std::string& name : names) add(name, size);
  }
  Entry& add(const std::string& name, std::uint64_t size = kMiB) {
    now_ += std::chrono::milliseconds(1);
    return files.emplace_back(Entry{.path = "r/" + name, .size = size, .mtime_ns = now_.count()});
  }

  [[nodiscard]] std::vector<Entry> entries() const {
    std::vector<Entry> all = files;
    checkpoint::find_saves(all, {.checkpoints = checkpoints});
    if (revise) checkpoint::revise_rows(all, [this](Save& row, std::span<const EntryIndex>) { revise(row); });
    return all;
  }

  /// What restore() returns, or "" if it cannot tell.
  [[nodiscard]] std::string resumed() const {
    for (const checkpoint::Run& run : checkpoint::read_table(entries(), checkpoints).runs) {
      for (const checkpoint::RankedSave& save : run.saves) {
        if (save.summary.resume) return inside(save.summary.path);
      }
    }
    return "";
  }

  [[nodiscard]] Names left_out(bool Options::* flag) const {
    Options options;
    options.*flag = true;
    const std::vector<Entry> all = entries();
    std::vector<bool> selected(all.size(), true);
    checkpoint::select_saves(all, checkpoint::read_table(all, checkpoints), options, selected);
    Names names;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (!selected[i]) names.insert(inside(all[i].path));
    }
    return names;
  }

  /// The files and folders in a run that removal or pruning takes.
  [[nodiscard]] Names deleted(unsigned keep_last) const {
    const std::vector<Entry> all = entries();
    const auto is_confirmed = [this](const checkpoint::RankedSave& save) { return !damaged.contains(save.row->name); };
    Names names;
    for (const checkpoint::Run& run : checkpoint::read_table(all).runs) {
      const std::vector<checkpoint::Keep> answers = checkpoint::decide_retention(run, all, keep_last, is_confirmed);
      for (std::size_t place = 0; place < answers.size(); ++place) {
        if (answers[place] != checkpoint::Keep::no) continue;
        for (const EntryIndex index : run.saves[place].members) names.insert(inside(all[index].top_of_save()));
      }
    }
    return names;
  }

  std::vector<Entry> files;
  std::vector<std::string> checkpoints;
  std::function<void(Save&)> revise;  ///< Stands for what a sender learns by reading or watching.
  Names damaged;

 private:
  static std::string inside(std::string_view path) { return std::string(path == "r" ? "." : path.substr(2)); }

  std::chrono::nanoseconds now_{};
};

inline std::vector<std::string> trainer_save(int step, std::vector<std::string> names = {
                                                           "model.safetensors", "optimizer.pt", "trainer_state.json"}) {
  for (std::string& name : names) name = fs::join("checkpoint-" + std::to_string(step), name);
  return names;
}

}  // namespace ptx::test
