#include "lib/overlap.hpp"

#include "common/base/text.hpp"
#include "common/fs/mount.hpp"
#include "common/fs/path.hpp"
#include "common/platform/paths.hpp"
#include "common/store/drive_address.hpp"
#include "common/store/names.hpp"

namespace ptx {

void refuse_overlap(const std::vector<sender::Root>& roots, const store::Location& location) {
  for (const sender::Root& root : roots) {
    store::RootNames::of_root(location.kind, location.name, root.name).require_usable();
    const std::optional<store::Location> mounted = store::behind_drive_mount(root.disk_path);
    if (const std::string copy = fs::join(location.name, root.name);
        mounted && location.kind == mounted->kind && location.bucket == mounted->bucket &&
        (store::is_in_scope(copy, mounted->name) || store::is_in_scope(mounted->name, copy))) {
      throw Error(ErrorKind::usage,
                  cat(quote(root.disk_path), " is in Drive already, as ", quote(mounted->url()),
                      ", and its copy would overlap it. Receive it from there, or choose another folder"));
    }
    if (location.kind != store::Kind::folder) continue;
    std::string copy;
    try {
      copy = fs::resolve_existing_part(platform::path_from_root(fs::join(location.name, root.name)));
    } catch (const fs::SystemError&) {
      continue;  // The store then says what is wrong with its path.
    }
    if (root.disk_path.ends_with('/')
            ? copy.starts_with(root.disk_path)
            : store::is_in_scope(copy, root.disk_path) || store::is_in_scope(root.disk_path, copy)) {
      throw Error(ErrorKind::usage, cat("the copy ", quote(copy), " and its source ", quote(root.disk_path),
                                        " would overlap. Choose a store outside the source"));
    }
  }
}

bool may_show_its_copy(const sender::Root& root, const store::Location& location) {
  const std::optional<std::string> mounted = fs::name_in_object_store(root.disk_path);
  // With shortcuts, any path in Drive can lead to any other.
  if (location.kind == store::Kind::drive) return mounted || store::behind_drive_mount(root.disk_path);
  if (!mounted || location.kind == store::Kind::folder) return false;
  // A mount may start at any folder of a bucket, or above the buckets.
  const std::string copy = cat('/', location.bucket, '/', fs::join(location.name, root.name));
  return mounted->empty() || copy.ends_with('/' + *mounted);
}

}  // namespace ptx
