#include "receiver/outcomes.hpp"

#include <cerrno>
#include <system_error>

#include "common/fs/path.hpp"

namespace ptx::receiver {
namespace {

FileStatus status_for(Fate fate) {
  switch (fate) {
    case Fate::delivered:
      return FileStatus::delivered;
    case Fate::identical:
      return FileStatus::identical;
    case Fate::missing:
      return FileStatus::missing;
    case Fate::different:
      return FileStatus::different;
    default:
      return FileStatus::undelivered;
  }
}

}  // namespace

std::string explain_refusal(int code) {
  if (code == EXDEV) return "its folder is on another mount than the destination; give -o a folder on that mount";
  return "the destination refuses it: " + std::generic_category().message(code);
}

Outcomes::Outcomes(const Job& job, const std::vector<bool>& selected) : job_(job), fates_(selected.size()) {
  for (std::size_t i = 0; i < selected.size(); ++i) {
    fates_[i] = selected[i] ? Fate::pending : Fate::unselected;
    if (selected[i]) ++pending_;
  }
}

void Outcomes::settle(EntryIndex entry, Fate fate, std::string reason) {
  {
    const std::lock_guard lock(mutex_);
    if (!is_pending(entry)) return;
    if (!reason.empty()) reasons_[entry] = std::move(reason);
    fates_[entry] = fate;
  }
  if (is_news(entry, fate)) job_.session.report(report_of(entry));
  --pending_;
}

bool Outcomes::is_worth_naming(EntryIndex entry) const {
  const Listing& listing = job_.listing;
  if (!listing[entry].is_folder()) return true;
  const bool empty = entry + 1 == listing.size() || !fs::is_beneath(listing[entry + 1].path, listing[entry].path);
  return !is_held(fate(entry)) && (empty || fate(entry) != Fate::missing);
}

bool Outcomes::is_news(EntryIndex entry, Fate fate) const {
  // A file that changed is reported only if the last round fails too.
  if (fate == Fate::deferred || fate == Fate::changed || fate == Fate::omitted) return false;
  if (!is_worth_naming(entry)) return false;
  const Precedent* precedent = job_.precedent(entry);
  if (precedent == nullptr || fate == Fate::delivered) return true;
  return fate == Fate::identical ? !is_held(precedent->fate) : precedent->fate != fate;
}

FileReport Outcomes::report_of(EntryIndex entry) const {
  const std::lock_guard lock(mutex_);
  const auto reason = reasons_.find(entry);
  return {job_.listing[entry].path, job_.listing[entry].size, status_for(fate(entry)),
          reason == reasons_.end() ? "" : reason->second};
}

}  // namespace ptx::receiver
