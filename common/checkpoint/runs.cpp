#include "common/checkpoint/runs.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>

#include "common/base/text.hpp"
#include "common/checkpoint/step.hpp"
#include "common/fs/path.hpp"

namespace ptx::checkpoint {
namespace {

std::string_view run_of(const Save& save) { return fs::parent_of(save.summary.path); }

bool is_named_best(const Save& save) {
  return !save.summary.step && fs::name_of(save.summary.path).find("best") != std::string_view::npos;
}

class SaveSearch {
 public:
  explicit SaveSearch(std::span<const Entry> entries) : entries_(entries), folders_(entries) {}

  std::vector<Save> run() {
    for (EntryIndex index = 0; index < entries_.size(); ++index) sort_entry(index);
    std::map<std::string, std::vector<Save>> runs;
    for (auto& [key, save] : checkpoints_) {
      complete(save);
      runs[std::string(run_of(save))].push_back(std::move(save));
    }
    for (auto& [folder, saves] : runs) rank(saves);
    for (const auto& [folder, files] : loose_) {
      std::optional<Save> model = final_model_of(folder, files);
      if (!model) continue;
      // One in a folder of its own, such as run/final, belongs to the run above.
      const std::string parent(fs::parent_of(folder));
      std::vector<Save>& saves =
          runs[!runs.contains(std::string(folder)) && runs.contains(parent) ? parent : std::string(folder)];
      const bool is_stale =
          !saves.empty() && model->summary.time + std::chrono::minutes(1) < saves.front().summary.time;
      saves.insert(is_stale ? saves.end() : saves.begin(), *std::move(model));
    }
    std::vector<std::vector<Save>*> by_time;
    by_time.reserve(runs.size());
    for (auto& [folder, saves] : runs) by_time.push_back(&saves);
    std::stable_sort(by_time.begin(), by_time.end(),
                     [](auto* a, auto* b) { return a->front().summary.time > b->front().summary.time; });
    std::vector<Save> all;
    for (std::vector<Save>* saves : by_time) std::move(saves->begin(), saves->end(), std::back_inserter(all));
    return all;
  }

 private:
  [[nodiscard]] std::string_view name(EntryIndex index) const { return fs::name_of(entries_[index].path); }

  void sort_entry(EntryIndex index) {
    const Entry& entry = entries_[index];
    std::string_view path = folders_.around(entry.path);
    std::optional<std::uint64_t> step;
    std::string key(path);
    if (path.empty()) {
      if (entry.is_folder() || entry.kind == EntryKind::link) return;
      path = entry.path;
      // What stands for a checkpoint folder that could not be sent has the folder's name.
      const bool is_stand_in = entry.problem().may_hide_files && step_of_folder(name(index));
      step = is_stand_in ? step_of_folder(name(index)) : step_of_file(name(index));
      const bool is_declared = entry.extras->declared;
      if (!step && is_declared) step = step_in(name(index));
      if (!step && !is_declared && !is_rewritten(name(index))) {
        if (is_weights(name(index)) || is_model_companion(name(index))) loose_[fs::parent_of(path)].push_back(index);
        return;
      }
      // Files that share a step are one checkpoint, as TensorFlow's are.
      key = step && !is_stand_in ? cat(fs::parent_of(path), "//", *step) : entry.path;
    } else {
      step = step_in(fs::name_of(path));
    }
    Save& save = checkpoints_[key];
    if (save.entries.empty() || (path == entry.path && is_training_state(fs::name_of(save.summary.path)))) {
      save.summary = {.path = std::string(path), .step = step};
    }
    if (entry.path == save.summary.path) save.top = index;
    save.entries.push_back(index);
  }

  void add_up(Save& save) const {
    std::int64_t time_ns = 0;
    for (const EntryIndex index : save.entries) {
      save.summary.bytes += entries_[index].size;
      save.summary.unfinished = save.summary.unfinished || entries_[index].lacks_data();
      if (entries_[index].kind == EntryKind::file) time_ns = std::max(time_ns, entries_[index].mtime_ns);
    }
    save.summary.time +=
        std::chrono::duration_cast<std::chrono::system_clock::duration>(std::chrono::nanoseconds(time_ns));
  }

  void complete(Save& save) const {
    add_up(save);
    const auto is_direct = [&](EntryIndex index) { return fs::parent_of(entries_[index].path) == save.summary.path; };
    const auto any = [&](auto test) { return std::any_of(save.entries.begin(), save.entries.end(), test); };
    // Beside such weights, what lies deeper is a trainer's own copy of them.
    const bool has_direct_weights = any([&](EntryIndex index) { return is_direct(index) && is_weights(name(index)); });
    std::copy_if(save.entries.begin(), save.entries.end(), std::back_inserter(save.model), [&](EntryIndex index) {
      return entries_[index].kind == EntryKind::file && !is_training_state(name(index)) &&
             name(index) != kTrainerState && !is_checkpoint_marker(save, index) &&
             (!has_direct_weights || is_direct(index));
    });
    const Layout* layout = folders_.layout_at(save.summary.path);
    save.is_resumable = layout == nullptr || !layout->needs_training_state ||
                        any([&](EntryIndex index) { return is_training_state(name(index)); });
  }

  [[nodiscard]] bool is_checkpoint_marker(const Save& save, EntryIndex index) const {
    const Layout* layout = folders_.layout_at(save.summary.path);
    return layout != nullptr && !layout->marker_is_for_weights && name(index) == layout->marker;
  }

  [[nodiscard]] bool holds(const Save& save, std::string_view file) const {
    const std::string path = fs::join(save.summary.path, file);
    return std::any_of(save.entries.begin(), save.entries.end(),
                       [&](EntryIndex i) { return entries_[i].path == path; });
  }

  /// The sender's word counts where it has given one. Otherwise names are all the evidence that there is.
  [[nodiscard]] bool seems_unfinished(const Save& save, bool run_has_trainer_state) const {
    if (const std::optional<bool> finished = save.top ? entries_[*save.top].extras->finished : std::nullopt)
      return !*finished;
    const Layout* layout = folders_.layout_at(save.summary.path);
    if (layout == nullptr || (save.top && entries_[*save.top].kind == EntryKind::checkpoint)) return false;
    const bool expects_marker =
        !layout->marker.empty() && !layout->marker_is_optional && (run_has_trainer_state || !layout->signs.match(""));
    return save.model.empty() || (expects_marker && !holds(save, layout->marker)) ||
           holds(save, layout->unfinished_flag);
  }

  /// Sorts one run's checkpoints from the newest, and marks them.
  void rank(std::vector<Save>& saves) const {
    const auto by_step = [](const Save& a, const Save& b) { return a.summary.step < b.summary.step; };
    const auto highest_step_at = std::max_element(saves.begin(), saves.end(), by_step)->summary.time;
    // A name without a step, such as last.ckpt, is placed by its time.
    const auto age = [&](const Save& save) {
      const bool leads = !save.summary.step && !is_named_best(save) && save.summary.time >= highest_step_at;
      return std::tuple(leads, save.summary.step, !is_named_best(save), save.summary.time);
    };
    std::stable_sort(saves.begin(), saves.end(), [&](const Save& a, const Save& b) { return age(a) > age(b); });
    const bool has_state =
        std::any_of(saves.begin(), saves.end(), [&](const Save& s) { return holds(s, kTrainerState); });
    for (Save& save : saves) save.summary.unfinished = save.summary.unfinished || seems_unfinished(save, has_state);

    const auto latest =
        std::find_if(saves.begin(), saves.end(), [](const Save& save) { return !save.summary.unfinished; });
    if (latest == saves.end()) return;
    latest->summary.latest = true;
    const std::string best = noted_best(*latest, entries_);
    const auto found = std::find_if(latest, saves.end(), [&](const Save& save) {
      return !save.summary.unfinished && (best.empty() ? is_named_best(save) : fs::name_of(save.summary.path) == best);
    });
    if (found != saves.end()) found->summary.best = true;
  }

  [[nodiscard]] std::optional<Save> final_model_of(std::string_view folder,
                                                   const std::vector<EntryIndex>& files) const {
    const bool has_config =
        std::any_of(files.begin(), files.end(), [&](EntryIndex i) { return name(i).ends_with("config.json"); });
    const auto is_model = [&](EntryIndex i) { return is_weights(name(i)) && (has_config || is_final_name(name(i))); };
    const auto first = std::find_if(files.begin(), files.end(), is_model);
    if (first == files.end()) return std::nullopt;
    Save save{.summary = {.path = has_config && !folder.empty() ? std::string(folder) : entries_[*first].path},
              .is_final_model = true};
    std::copy_if(files.begin(), files.end(), std::back_inserter(save.entries),
                 [&](EntryIndex i) { return is_model(i) || is_model_companion(name(i)); });
    save.model = save.entries;
    add_up(save);
    return save;
  }

  std::span<const Entry> entries_;
  Folders folders_;
  std::map<std::string, Save> checkpoints_;
  std::map<std::string_view, std::vector<EntryIndex>> loose_;  ///< By folder, what may be part of a final model.
};

/// Builds an order in which each entry comes once, and after the folders above it.
class Ordering {
 public:
  explicit Ordering(std::span<const Entry> entries) : entries_(entries), placed_(entries.size()) {
    for (EntryIndex index = 0; index < entries.size(); ++index) {
      if (entries[index].is_folder()) folders_.emplace(entries[index].path, index);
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

  void add(const Save& save) {
    for (const auto* part : {&save.model, &save.entries}) {
      for (const EntryIndex index : *part) add(index);
    }
  }

  std::vector<EntryIndex> finish() && {
    for (EntryIndex index = 0; index < entries_.size(); ++index) add(index);
    return std::move(order_);
  }

 private:
  std::span<const Entry> entries_;
  std::map<std::string_view, EntryIndex> folders_;
  std::vector<bool> placed_;
  std::vector<EntryIndex> order_;
};

[[noreturn]] void refuse_selection(std::span<const Entry> entries, std::span<const Save> saves,
                                   std::span<const SourceProblem> problems, const Options& options) {
  const auto doubt = [](std::string_view path, const Problem& problem) {
    return Error(ErrorKind::remote,
                 cat("found no finished checkpoint, but ", quote(path), " may hold one: ", problem.text),
                 ErrorCode::source_incomplete);
  };
  if (!problems.empty()) throw doubt(problems.front().path, problems.front().problem);
  for (const Entry& entry : entries) {
    if (entry.problem().may_hide_files || entry.reason() == Reason::unreadable || entry.reason() == Reason::changing)
      throw doubt(entry.path, entry.problem());
  }
  const auto count = [&](bool unfinished) {
    return std::count_if(saves.begin(), saves.end(),
                         [&](const Save& s) { return !s.is_final_model && s.summary.unfinished == unfinished; });
  };
  const std::string found = cat("Found ", count_of(Tally::of(entries).files, "file"), ", with ", count(false),
                                " finished and ", count(true), " unfinished checkpoints");
  if (count(false) != 0 && !options.latest) {
    throw NotFound(
        cat("no checkpoint is recorded or named as the best. ", found, ". Use --latest, or see them with `ptx ls`"),
        ErrorCode::no_best_checkpoint);
  }
  throw NotFound(
      cat("there is no finished checkpoint. ", found, ". If yours have other names, give --checkpoints GLOB"),
      ErrorCode::no_finished_checkpoint);
}

}  // namespace

std::string noted_best(const Save& save, std::span<const Entry> entries) {
  for (const EntryIndex index : save.entries) {
    if (std::string best = entries[index].extras->best; !best.empty()) return best;
  }
  return "";
}

std::vector<Save> find_saves(std::span<const Entry> entries) { return SaveSearch(entries).run(); }

std::vector<EntryIndex> arrival_order(std::span<const Entry> entries) {
  const std::vector<Save> saves = find_saves(entries);
  std::multimap<std::string_view, EntryIndex> companions;
  for (EntryIndex index = 0; !saves.empty() && index < entries.size(); ++index) {
    if (is_model_companion(fs::name_of(entries[index].path)))
      companions.emplace(fs::parent_of(entries[index].path), index);
  }
  Ordering order(entries);
  for (const Save& save : saves) {
    if (save.summary.unfinished) continue;
    // A tokenizer is often saved once, beside the checkpoints.
    const auto [first, last] = companions.equal_range(save.summary.latest ? run_of(save) : "/");
    std::for_each(first, last, [&](const auto& companion) { order.add(companion.second); });
    order.add(save);
    if (!save.summary.latest) continue;
    for (const Save& other : saves) {
      if (other.summary.best && run_of(other) == run_of(save)) order.add(other);
    }
  }
  for (const Save& save : saves) order.add(save);
  return put_markers_last(std::move(order).finish(), find_markers(entries));
}

std::vector<std::string> select_saves(std::span<const Entry> entries, const Options& options,
                                      std::vector<bool>& selected, std::span<const SourceProblem> problems) {
  const bool picks = options.latest || options.best;
  for (std::size_t index = 0; (picks || options.weights_only) && index < entries.size(); ++index) {
    const std::string_view name = fs::name_of(entries[index].path);
    const bool is_state = !entries[index].is_folder() && is_training_state(name);
    if ((options.weights_only && is_state) || (picks && is_replaced_version(name))) selected[index] = false;
  }
  if (!picks) return {};

  const std::vector<Save> saves = find_saves(entries);
  std::vector<std::string> warnings;
  std::set<std::string_view> runs_with_latest;
  bool any = false;
  for (const Save& save : saves) {
    const Checkpoint& summary = save.summary;
    if (save.is_final_model) continue;
    if (summary.latest) runs_with_latest.insert(run_of(save));
    if (options.latest && !runs_with_latest.contains(run_of(save))) {
      warnings.push_back(cat(quote(summary.path), " is unfinished, so it is not the latest"));
    }
    const bool wanted = (options.latest && summary.latest) || (options.best && summary.best);
    any = any || wanted;
    for (const EntryIndex index : save.entries) selected[index] = selected[index] && wanted;
  }
  if (!any) refuse_selection(entries, saves, problems, options);
  return warnings;
}

}  // namespace ptx::checkpoint
