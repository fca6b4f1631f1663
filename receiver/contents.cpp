#include "receiver/contents.hpp"

#include <algorithm>

#include "common/base/retry.hpp"
#include "common/base/text.hpp"
#include "common/checkpoint/notes.hpp"
#include "common/checkpoint/runs.hpp"
#include "common/model/filter.hpp"

namespace ptx::receiver {

DeclaredEntries::DeclaredEntries(const Listing& listing, const Options& options) : listed_(listing.entries()) {
  if (options.checkpoints.empty()) return;
  copy_.assign(listed_.begin(), listed_.end());
  checkpoint::declare_checkpoints(copy_, options.checkpoints);
}

Contents list_contents(Source& source, Session& session) {
  const Options& options = session.options();
  session.meter().set_activity(Activity::waiting, {Reason::awaiting_list, "for the list of files"});
  std::shared_ptr<const Listing> listing;
  Retrier(session, session.stop()).persist([&] { listing = source.list(false); });
  const DeclaredEntries declared(*listing, options);
  const std::span<const Entry> entries = declared.entries();
  std::vector<bool> selected = Filter(options.include, options.exclude).select(entries);
  checkpoint::select_saves(entries, options, selected, listing->problems());

  Contents contents;
  for (const checkpoint::Save& save : checkpoint::find_saves(entries)) {
    const bool is_shown =
        std::any_of(save.entries.begin(), save.entries.end(), [&](EntryIndex i) { return selected[i]; });
    if (is_shown && !save.is_final_model) contents.checkpoints.push_back(save.summary);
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
