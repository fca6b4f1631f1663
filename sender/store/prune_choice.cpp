#include "sender/store/prune_choice.hpp"

#include <algorithm>
#include <set>

#include "common/fs/path.hpp"
#include "common/model/links.hpp"

namespace ptx::sender {
namespace {

using checkpoint::Save;

bool is_prunable_kind(std::span<const Entry> entries, const Save& save) {
  const std::string_view name = fs::name_of(save.summary.path);
  if (save.is_final_model || fs::parent_of(save.summary.path).empty() || checkpoint::is_rewritten(name)) return false;
  if (!save.summary.step && name.find("best") != std::string_view::npos) return false;
  const Entry* top = save.top ? &entries[*save.top] : nullptr;
  return (top != nullptr && top->extras->declared) ||
         (checkpoint::is_certain_name(name) && (top == nullptr || top->is_folder()));
}

/// The paths that links lead to from outside, and the folders above them.
std::set<std::string> find_targets(std::span<const Entry> entries) {
  std::set<std::string> targets;
  for (const Entry& entry : entries) {
    const std::string target =
        entry.kind == EntryKind::link ? path_named_by(entry.path, entry.target()).value_or("") : "";
    for (std::string_view path = target; !path.empty() && !fs::is_beneath(entry.path, path); path = fs::parent_of(path))
      targets.emplace(path);
  }
  return targets;
}

/// Adds the first `keep_last` confirmed checkpoints of `run`, all before them, and those that they name as best.
void spare_newest(const std::vector<const Save*>& run, unsigned keep_last, const StoredEvidence& evidence,
                  std::set<std::string>& spared) {
  // One that was saved with its weights alone does not stand in for one that training can resume from.
  const bool any_resumes = std::any_of(run.begin(), run.end(), [](const Save* save) { return save->is_resumable; });
  unsigned kept = 0;
  bool can_resume = !any_resumes;
  for (const Save* save : run) {
    if (kept >= keep_last && can_resume) return;
    spared.insert(save->summary.path);
    if (!evidence.is_confirmed(*save)) continue;
    ++kept;
    can_resume = can_resume || save->is_resumable;
    spared.insert(fs::join(fs::parent_of(save->summary.path), evidence.best_in(*save)));
  }
}

}  // namespace

std::vector<const Save*> choose_to_prune(std::span<const Entry> entries, std::span<const Save> saves,
                                         unsigned keep_last, const StoredEvidence& evidence) {
  std::set<std::string> spared = find_targets(entries);
  std::map<std::string_view, std::vector<const Save*>> runs;
  for (const Save& save : saves) {
    if (save.summary.best || save.summary.latest) spared.insert(save.summary.path);
    if (!save.summary.unfinished && is_prunable_kind(entries, save))
      runs[fs::parent_of(save.summary.path)].push_back(&save);
  }
  std::vector<const Save*> chosen;
  for (auto& [folder, run] : runs) {
    if (run.size() <= keep_last) continue;
    spare_newest(run, keep_last, evidence, spared);
    // The highest step is not the live one if the trainer began again among an earlier run's checkpoints.
    std::stable_sort(run.begin(), run.end(),
                     [](const Save* a, const Save* b) { return a->summary.time > b->summary.time; });
    spare_newest(run, keep_last, evidence, spared);
    std::copy_if(run.begin(), run.end(), std::back_inserter(chosen), [&](const Save* save) {
      const auto is_spared = [&](EntryIndex entry) { return spared.contains(entries[entry].path); };
      return !spared.contains(save->summary.path) &&
             std::none_of(save->entries.begin(), save->entries.end(), is_spared) && evidence.is_confirmed(*save);
    });
  }
  return chosen;
}

}  // namespace ptx::sender
