#include "receiver/engine/contents.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "receiver/engine/dialogue.hpp"
#include "receiver/select/selection.hpp"

namespace ptx::receiver {

Contents list_contents(Source& source, Session& session) {
  const std::shared_ptr<const Listing> listing = Dialogue(source, session).list();
  const std::span<const Entry> entries = listing->entries();
  const Selection selection = select_from(*listing, session);
  const std::vector<bool>& selected = selection.selected;

  Contents contents;
  for (const checkpoint::Run& run : selection.table.runs) {
    for (const checkpoint::RankedSave& save : run.saves) {
      const bool is_shown =
          std::any_of(save.members.begin(), save.members.end(), [&](EntryIndex i) { return selected[i]; });
      if (is_shown && save.is_checkpoint()) contents.checkpoints.push_back(save.summary);
    }
  }
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const Entry& entry = entries[index];
    if (!selected[index] || entry.is_folder()) continue;
    contents.files.push_back({entry.path, entry.size, time_of(entry), entry.problem().text, entry.reason()});
  }
  std::sort(contents.files.begin(), contents.files.end(),
            [](const ListedFile& a, const ListedFile& b) { return path_less(a.path, b.path); });
  for (const SourceProblem& problem : listing->problems()) contents.problems.push_back(problem.report());
  return contents;
}

}  // namespace ptx::receiver
