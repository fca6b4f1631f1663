#include "receiver/inventory/outcomes.hpp"

#include <cerrno>

#include "common/fs/path.hpp"

namespace ptx::receiver {
namespace {

FileStatus status_for(FileOutcome outcome) {
  switch (outcome) {
    case FileOutcome::delivered:
      return FileStatus::delivered;
    case FileOutcome::identical:
      return FileStatus::identical;
    case FileOutcome::missing:
      return FileStatus::missing;
    case FileOutcome::different:
      return FileStatus::different;
    default:
      return FileStatus::undelivered;
  }
}

}  // namespace

Problem explain_refusal(int code) {
  if (code == EXDEV)
    return {Reason::unwritable, "its folder is on another mount than the destination; give -o a folder on that mount"};
  return {Reason::unwritable, "the destination refuses it: " + fs::describe_error(code)};
}

Outcomes::Outcomes(const Job& job, const std::vector<bool>& selected) : job_(job), outcomes_(selected.size()) {
  for (std::size_t i = 0; i < selected.size(); ++i) {
    outcomes_[i] = selected[i] ? FileOutcome::pending : FileOutcome::unselected;
    if (selected[i]) ++pending_;
  }
}

void Outcomes::settle(EntryIndex entry, FileOutcome outcome, Problem problem) {
  {
    const std::lock_guard lock(mutex_);
    if (!is_pending(entry)) return;
    if (problem) problems_[entry] = std::move(problem);
    outcomes_[entry] = outcome;
  }
  if (is_news(entry, outcome)) job_.session.report(report_of(entry));
  --pending_;
}

bool Outcomes::is_worth_naming(EntryIndex entry) const {
  const Listing& listing = job_.listing;
  if (!listing[entry].is_folder()) return true;
  const bool empty = entry + 1 == listing.size() || !fs::is_beneath(listing[entry + 1].path, listing[entry].path);
  return !is_held(outcome(entry)) && (empty || outcome(entry) != FileOutcome::missing);
}

bool Outcomes::is_news(EntryIndex entry, FileOutcome outcome) const {
  // A file that changed is reported only if the last round fails too.
  if (outcome == FileOutcome::deferred || outcome == FileOutcome::changed || outcome == FileOutcome::omitted)
    return false;
  if (!is_worth_naming(entry)) return false;
  const EarlierOutcome* earlier = job_.earlier(entry);
  if (earlier == nullptr || outcome == FileOutcome::delivered) return true;
  return outcome == FileOutcome::identical ? !is_held(earlier->outcome) : earlier->outcome != outcome;
}

FileReport Outcomes::report_of(EntryIndex entry) const {
  const std::lock_guard lock(mutex_);
  const auto problem = problems_.find(entry);
  return make_report(job_.listing[entry].path, job_.listing[entry].size, status_for(outcome(entry)),
                     problem == problems_.end() ? Problem() : problem->second);
}

}  // namespace ptx::receiver
