#include "receiver/engine/unconfirmed.hpp"

#include "common/checkpoint/file_contents.hpp"
#include "common/checkpoint/layout.hpp"
#include "common/fs/confined.hpp"
#include "common/fs/path.hpp"

namespace ptx::receiver {

std::vector<FileReport> find_unconfirmed(const Listing& listing, const Ranges& held, std::int64_t listed_at_ns,
                                         const Destination& destination) {
  // A watch offers only what it has seen come to rest.
  if (listing.header().phase != WatchPhase::single || held.empty()) return {};
  const std::string reason =
      "it is unconfirmed: it may still have been growing at the source, and the sender stopped answering. "
      "Run both ends again, which moves only what is missing";
  fs::Confined tree(*destination.root());
  std::vector<FileReport> reports;
  for_each_index(held, [&](EntryIndex index) {
    const Entry& entry = listing[index];
    const std::string_view name = fs::name_of(entry.path);
    if (!entry.is_folder() && (entry.kind != EntryKind::file || checkpoint::is_log(name))) return;
    const std::optional<fs::File> file =
        checkpoint::may_have_known_format(name) ? tree.find_file(entry.path) : std::nullopt;
    const auto wholeness =
        file ? checkpoint::wholeness_of(name, checkpoint::contents_of(*file)) : checkpoint::Wholeness::unknown;
    if (wholeness == checkpoint::Wholeness::unknown ? is_fresh(entry, listed_at_ns)
                                                    : wholeness == checkpoint::Wholeness::cut) {
      reports.push_back({entry.path, entry.size, FileStatus::undelivered, reason, Reason::unconfirmed});
    }
  });
  return reports;
}

}  // namespace ptx::receiver
