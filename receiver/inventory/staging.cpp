#include "receiver/inventory/staging.hpp"

#include "common/fs/confined.hpp"
#include "common/fs/path.hpp"

namespace ptx::receiver {

std::string staged_path(const Entry& checkpoint, const Entry& member) {
  return fs::join(kPartialFolder, staging_name(checkpoint)) + member.path.substr(checkpoint.path.size());
}

void take_back_staged(const Job& job, EntryIndex checkpoint) {
  const fs::Directory& partials = job.destination.partials();
  const Entry& top = job.listing[checkpoint];
  if (!partials.status(staging_name(top))) return;
  fs::Confined staged(*job.destination.root());
  for_each_index({job.listing.subtree_of(checkpoint)}, [&](EntryIndex entry) {
    const Entry& member = job.listing[entry];
    const std::string path = staged_path(top, member);
    if (member.kind != EntryKind::file || !staged.find_file(path)) return;
    staged.open(fs::parent_of(path))
        .rename(fs::name_of(path), partials, Destination::partial_name(member.path), fs::IfPresent::replace);
  });
  job.destination.discard(staging_name(top));
}

}  // namespace ptx::receiver
