#include "receiver/disk/local_cache.hpp"

#include <algorithm>

#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "common/fs/mount.hpp"
#include "common/fs/path.hpp"

namespace ptx::receiver {

std::uint64_t cache_bytes_for(const Listing& listing) {
  std::uint64_t largest = 0;
  for (const Entry& entry : listing.entries()) largest = std::max(largest, entry.size);
  // One file is being copied, one has finished meanwhile, and one is arriving.
  return std::min(Tally::of(listing.entries()).bytes, 3 * largest + 2 * kMostBytesAwaitingCopy);
}

std::optional<fs::Directory> open_local_cache(const fs::Directory& destination, const Listing& listing,
                                              Session& session) {
  if (!fs::may_be_object_store(destination)) return std::nullopt;
  const std::string caches = user_folder("XDG_CACHE_HOME", ".cache");
  std::string obstacle = "HOME is not set";
  try {
    if (!caches.empty()) {
      const std::string place = fs::resolve(destination.handle().name()).value_or("");
      fs::Directory cache = fs::Directory::create(fs::join(caches, to_hex(hash_of(bytes_of(place)))), 0700);
      const std::uint64_t needed = cache_bytes_for(listing);
      // What an earlier run left there is progress, however little room there is now.
      if (!cache.names().empty() || cache.free_space().value_or(needed) >= needed) return cache;
      remove_local_cache(cache);
      obstacle = cat(quote(caches), " lacks ", format_size(needed), " of free space");
    }
  } catch (const fs::SystemError& error) {
    obstacle = error.what();
  }
  session.notice_once(
      Severity::warning, NoticeCode::no_scratch_space,
      cat("files are put together on the mount itself, which a cloud mount makes slow or impossible, because ",
          obstacle, ". Set XDG_CACHE_HOME to a local folder with room"));
  return std::nullopt;
}

void remove_local_cache(const fs::Directory& cache) {
  const std::string& path = cache.handle().name();
  fs::Directory::open(std::string(fs::parent_of(path))).remove_if_empty(fs::name_of(path));
}

void copy_in_order(const fs::Directory& from, const std::string& name, const fs::Directory& to, Session& session) {
  const fs::File original = from.open_file(name, fs::Access::read);
  to.remove(name);
  fs::File copy = to.open_file(name, fs::Access::write_or_create);
  Bytes block(kMiB);
  std::uint64_t offset = 0;
  while (const std::size_t size = original.read_at(offset, block)) {
    session.stop().check();
    copy.write_at(offset, ByteView(block).first(size));
    offset += size;
    session.meter().note_progress();
  }
  copy.close();
}

}  // namespace ptx::receiver
