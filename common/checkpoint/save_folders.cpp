#include "common/checkpoint/save_folders.hpp"

#include <utility>

#include "common/fs/path.hpp"

namespace ptx::checkpoint {
namespace {

/// What a folder holds, at any depth unless said.
struct Inside {
  const Layout* layout = nullptr;  ///< By its own files.
  bool is_known = false;           ///< A watch has offered it as a checkpoint.
  bool has_declared = false;       ///< A trainer has declared a save in it, so it is a run or holds one.
  bool has_tensors = false;
  bool has_log = false;
  bool has_rolling = false;
  bool has_series = false;   ///< Something with a labelled counter that is not the folder's own.
  bool has_certain = false;  ///< That is a `checkpoint-N`.
};

class FolderSearch {
 public:
  FolderSearch(std::span<const Entry> entries, const IsDeclared& is_declared) : is_declared_(is_declared) {
    for (const Entry& entry : entries) {
      if (!entry.save) see(entry);
      // A view of the entry's path, which outlasts its row.
      auto run =
          std::string_view(entry.path).substr(0, entry.save && entry.save->is_declared ? entry.save->run.size() : 0);
      while (!run.empty() && !std::exchange(folders_[run].has_declared, true)) run = fs::parent_of(run);
    }
    for (const Entry& entry : folders_.empty() ? std::span<const Entry>() : entries) {
      // A tokenizer has `.txt` files.
      if (entry.path.ends_with(".txt") || !is_log(fs::name_of(entry.path))) continue;
      for (auto above = fs::parent_of(entry.path); !above.empty(); above = fs::parent_of(above)) {
        if (const auto found = folders_.find(above); found != folders_.end()) found->second.has_log = true;
      }
    }
  }

  [[nodiscard]] SaveFolders saves() const {
    SaveFolders saves;
    for (const auto& [path, inside] : folders_) {
      std::string_view above = fs::parent_of(path);
      while (!above.empty() && !saves.contains(above)) above = fs::parent_of(above);
      if (!above.empty() || is_set_aside(path) || inside.has_declared) continue;
      const bool is_declared = is_declared_(path);
      const bool is_for_resuming = inside.layout != nullptr && !inside.layout->is_also_for_exports;
      if (is_declared || inside.is_known || is_save(path, inside)) {
        saves.emplace(path, SaveFolder{inside.layout, is_declared});
      } else if (is_for_resuming && !inside.has_series && !inside.has_rolling) {
        saves.emplace(path, SaveFolder{.layout = inside.layout, .goes_whole = false});
      }
    }
    return saves;
  }

 private:
  void see(const Entry& entry) {
    const std::string_view name = fs::name_of(entry.path);
    const std::string_view parent = fs::parent_of(entry.path);
    // What stands for a folder that could not be listed has only its name to go by.
    const bool hides_files = entry.problem().may_hide_files && !holds_tensors(name);
    const bool is_folder = entry.is_folder() || hides_files;
    // A folder may be left implicit.
    for (std::string_view above = is_folder ? entry.path : parent; !above.empty(); above = fs::parent_of(above)) {
      if (above == last_parent_) break;
      if (is_certain_name(fs::name_of(above)) || is_declared_(above)) note_save(above, true);
    }
    last_parent_ = parent;
    if (entry.kind == EntryKind::checkpoint) folders_[entry.path].is_known = true;
    if (hides_files && parse_name(name, true).is_labelled) note_save(entry.path, true);
    if (is_folder || entry.kind == EntryKind::link) return;

    const Layout* layout = layout_shown_by(name);
    if (layout != nullptr && !parent.empty()) {
      const Layout*& own = folders_[parent].layout;
      if (own == nullptr || layout < own) own = layout;
      note_save(parent, true);
    }
    if (is_weights(name)) note_save(entry.path, false);
    if (is_training_state(name) && !parent.empty()) note_save(parent, true);
  }

  /// Tells the folders above `path` that it may be a save, or part of one.
  void note_save(std::string_view path, bool is_folder) {
    if (is_folder && std::exchange(folders_[path].has_tensors, true)) return;
    const std::string_view name = fs::name_of(path);
    const Name inner = parse_name(name, is_folder);
    const bool is_rolling = !is_folder && has_word(name, "last latest best");
    if (!fs::parent_of(path).empty()) note_save(fs::parent_of(path), true);
    if (!inner.is_labelled && !is_rolling) return;
    for (auto above = fs::parent_of(path); !above.empty(); above = fs::parent_of(above)) {
      Inside& inside = folders_[above];
      inside.has_rolling = inside.has_rolling || is_rolling;
      if (!inner.is_labelled || parse_name(fs::name_of(above), true).counters == inner.counters) continue;
      inside.has_series = true;
      inside.has_certain = inside.has_certain || (is_folder && is_certain_name(name));
    }
  }

  /// A guess must not swallow a run, as in `sweep/0/last.pt` or `bert_epoch10/checkpoint-500`.
  static bool is_save(std::string_view path, const Inside& inside) {
    const std::string_view name = fs::name_of(path);
    const Name parsed = parse_name(name, true);
    if (parsed.is_labelled && !parsed.has_other_words) return is_certain_name(name) || !inside.has_certain;
    if (inside.has_series || inside.has_rolling || inside.has_log) return false;
    if (!parsed.counters.empty() && !parsed.has_other_words) return true;
    // What is sent under any other name is taken for the run.
    if (fs::parent_of(path).empty()) return false;
    return parsed.is_labelled || is_rolling_name(name, true) ||
           (!parsed.counters.empty() && inside.layout != nullptr && !inside.layout->is_also_for_exports);
  }

  const IsDeclared& is_declared_;
  std::map<std::string_view, Inside> folders_;
  std::string_view last_parent_;
};

}  // namespace

bool is_set_aside(std::string_view path) {
  // What the user has named is sent whatever it is called.
  for (; !fs::parent_of(path).empty(); path = fs::parent_of(path)) {
    if (is_temporary(fs::name_of(path)) || is_replaced_version(fs::name_of(path))) return true;
  }
  return false;
}

SaveFolders find_save_folders(std::span<const Entry> entries, const IsDeclared& is_declared) {
  return FolderSearch(entries, is_declared).saves();
}

}  // namespace ptx::checkpoint
