#include "receiver/select/selection.hpp"

#include "common/checkpoint/find_saves.hpp"
#include "common/checkpoint/selection.hpp"
#include "common/model/filter.hpp"

namespace ptx::receiver {

Selection select_from(const Listing& listing, Session& session, std::span<const EntryIndex> archives) {
  const Options& options = session.options();
  std::span<const Entry> entries = listing.entries();
  std::vector<Entry> declared;
  if (!options.checkpoints.empty()) {
    declared.assign(entries.begin(), entries.end());
    checkpoint::find_saves(declared, {.checkpoints = options.checkpoints});
    entries = declared;
  }
  Selection selection{.selected = Filter(options.include, options.exclude).select(entries, archives),
                      .table = checkpoint::read_table(entries, options.checkpoints)};
  for (const Entry& entry : entries) selection.roles.push_back(entry.role);
  for (const auto& [severity, code, text] :
       checkpoint::select_saves(entries, selection.table, options, selection.selected, listing.problems())) {
    session.notice_once(severity, code, text);
  }
  return selection;
}

}  // namespace ptx::receiver
