#include "receiver/publish/folders.hpp"

#include "common/fs/path.hpp"

namespace ptx::receiver {
namespace {

constexpr std::uint16_t kOwner = 0700;

}  // namespace

bool make_folder(const Destination& destination, fs::Confined& tree, std::string_view path, const Entry& entry) {
  const fs::Directory& parent = tree.create(fs::parent_of(path));
  const bool made = parent.make_child(fs::name_of(path), entry.mode | kOwner);
  const std::optional<fs::Status> status = parent.status(fs::name_of(path));
  if (!status || status->kind != fs::Kind::directory) return false;
  const auto owner_bits_to_add = static_cast<std::uint16_t>(kOwner & ~entry.mode);
  const auto mode = static_cast<std::uint16_t>(made ? entry.mode | kOwner : status->mode | owner_bits_to_add);
  if (mode != status->mode && !tree.open(path).set_mode(mode)) destination.warn_of_plain_disk();
  return true;
}

void finish_folders(const Job& job, const Outcomes& outcomes) {
  fs::Confined tree(*job.destination.root());
  // Backwards, since a folder that loses its owner's rights hides those below it.
  for (EntryIndex index = job.listing.size(); index-- > 0;) {
    const Entry& entry = job.listing[index];
    if (!entry.is_folder() || !is_held(outcomes.outcome(index))) continue;
    try {
      const fs::Directory& folder = tree.open(entry.path);
      const fs::Status status = folder.handle().status();
      // A folder that was there before may become read-only, but its owner is never locked out of it.
      const unsigned may_lose = outcomes.outcome(index) == FileOutcome::delivered ? kOwner : 0200U;
      const auto mode = static_cast<std::uint16_t>(status.mode & (entry.mode | ~may_lose));
      if (status.mtime_ns != entry.mtime_ns) std::ignore = folder.handle().set_mtime(entry.mtime_ns);
      if (status.mode != mode) std::ignore = folder.set_mode(mode);
    } catch (const fs::SystemError& error) {
      job.session.notice(Severity::detail, NoticeCode::diagnostic, error.what());
    }
  }
}

}  // namespace ptx::receiver
