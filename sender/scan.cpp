#include "sender/scan.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "common/base/text.hpp"
#include "common/fs/directory.hpp"
#include "common/fs/path.hpp"
#include "common/model/filter.hpp"
#include "sender/flaky_disk.hpp"

namespace ptx::sender {
namespace {

constexpr std::string_view kCannot = "the source cannot ";

/// Google Drive shows its online documents as files that cannot be read.
bool is_drive_stub(std::string_view name) {
  static constexpr auto kEndings =
      std::to_array<std::string_view>({".gdoc", ".gsheet", ".gslides", ".gdraw", ".gform", ".gmap", ".gsite"});
  return std::any_of(kEndings.begin(), kEndings.end(), [&](std::string_view ending) { return name.ends_with(ending); });
}

/// The way from `folder` to `target`, both relative to one root.
std::string relative_path(std::string_view folder, std::string_view target) {
  std::string way;
  while (!folder.empty() && folder != target && !fs::is_beneath(target, folder)) {
    way = fs::join(way, "..");
    folder = fs::parent_of(folder);
  }
  target.remove_prefix(std::min(target.size(), folder.empty() ? 0 : folder.size() + 1));
  if (!target.empty()) way = fs::join(way, target);
  return way.empty() ? "." : way;
}

/// Something in a folder, as seen while the folder was open.
struct Child {
  std::string name;
  fs::Status status;
  std::string link_target;
  std::string fault;
};

class Scanner {
 public:
  Scanner(Session& session, const Stop& stop)
      : session_(session),
        stop_(stop),
        filter_(session.options().include, session.options().exclude),
        audit_(session.options().include, session.options().exclude) {}

  void add_root(const Root& root) {
    root_ = &root;
    if (is_excluded(root.name)) return;
    try {
      const std::optional<fs::Status> status = retrying([&] { return fs::status_of(root.disk_path); });
      if (status) {
        add(root.name, root.disk_path, {.name = root.name, .status = *status});
      } else {
        skip(root.name, kVanished.reason);
      }
    } catch (const fs::SystemError& error) {
      skip(root.name, cat(kUnlistedFolder, ": ", error.reason()));
    }
  }

  Scan finish() && {
    scan_.glob_complaints = audit_.complaints();
    if (session_.options().include.empty()) return std::move(scan_);
    const std::vector<bool> selected = filter_.select(scan_.entries);
    Scan kept{.glob_complaints = scan_.glob_complaints};
    for (std::size_t i = 0; i < selected.size(); ++i) {
      if (selected[i]) kept.add(std::move(scan_.entries[i]), std::move(scan_.files[i]));
    }
    return kept;
  }

 private:
  template <typename Operation>
  auto retrying(Operation operation) -> decltype(operation()) {
    return despite_flaky_disk(session_.clock(), stop_, operation);
  }

  bool is_excluded(std::string_view path) {
    audit_.see(path);
    return filter_.excludes(path);
  }

  void skip(const std::string& path, std::string reason) { scan_.add(skipped_entry(path, std::move(reason))); }

  void add(const std::string& path, const std::string& disk_path, const Child& child) {
    if (scan_.entries.size() >= kMostEntries) {
      throw Error(ErrorKind::usage, cat("there are over ", kMostEntries,
                                        " files and folders, which is the limit of "
                                        "one transfer. Send them in parts, or leave some out with --exclude"));
    }
    if (!child.fault.empty()) {
      skip(path, child.fault);
    } else if (child.status.kind == fs::Kind::directory) {
      add_folder(path, disk_path, child.status);
    } else if (child.status.kind == fs::Kind::link) {
      add_link(path, disk_path, child);
    } else if (child.status.kind != fs::Kind::file) {
      skip(path, "it is a pipe, socket or device, not a file");
    } else if (is_drive_stub(child.name)) {
      skip(path, "it is a Google Drive shortcut with no contents; export the document instead");
    } else {
      scan_.add(file_entry(path, child.status), std::make_shared<SourceFile>(disk_path, child.status));
    }
  }

  void add_folder(const std::string& path, const std::string& disk_path, const fs::Status& status) {
    std::vector<Child> children;
    try {
      children = retrying([&] { return children_of(path, disk_path); });
    } catch (const fs::SystemError& error) {
      skip(path, cat(kUnlistedFolder, ": ", error.reason()));
      return;
    }
    // A name from the disk can break a rule only by its length.
    const auto shorter = [](const Child& a, const Child& b) { return a.name.size() < b.name.size(); };
    if (const auto longest = std::max_element(children.begin(), children.end(), shorter); longest != children.end()) {
      if (const auto fault = fault_in_path(fs::join(path, longest->name))) {
        skip(path, cat("a path in it cannot be sent: ", *fault));
        return;
      }
    }
    scan_.add({.path = path, .kind = EntryKind::folder, .mode = status.mode, .mtime_ns = status.mtime_ns});
    for (const Child& child : children) add(fs::join(path, child.name), fs::join(disk_path, child.name), child);
  }

  /// Closes the folder before anything below it is opened, so that depth costs no descriptors.
  std::vector<Child> children_of(const std::string& path, const std::string& disk_path) {
    const fs::Directory folder = fs::Directory::open(disk_path);
    std::vector<std::string> names = folder.names();
    std::sort(names.begin(), names.end(), natural_less);
    std::vector<Child> children;
    children.reserve(names.size());
    for (std::string& name : names) {
      stop_.check();
      if (name.starts_with('.') && ascii_lower(name) == kPartialFolder) continue;
      if (is_excluded(fs::join(path, name))) continue;
      Child child{.name = std::move(name)};
      try {
        if (!retrying([&] { return examine(folder, child); })) continue;
      } catch (const fs::SystemError& error) {
        child.fault = cat(kCannot, "examine it: ", error.reason());
      }
      children.push_back(std::move(child));
    }
    return children;
  }

  /// Returns false if it has gone since the folder was listed.
  static bool examine(const fs::Directory& folder, Child& child) {
    const std::optional<fs::Status> status = folder.status(child.name);
    if (!status) return false;
    child.status = *status;
    if (status->kind == fs::Kind::link) child.link_target = folder.read_link(child.name);
    const bool readable_by_all = (status->mode & 0444U) == 0444U;
    if (status->kind == fs::Kind::file && !readable_by_all && !folder.can_read(child.name)) {
      child.fault = cat(kCannot, "read it: Permission denied");
    }
    return true;
  }

  void add_link(const std::string& path, const std::string& disk_path, const Child& child) {
    std::optional<std::string> target;
    std::optional<fs::Status> status;
    try {
      target = retrying([&] { return fs::resolve(disk_path); });
      if (target) status = retrying([&] { return fs::status_of(*target); });
    } catch (const fs::SystemError& error) {
      skip(path, cat(kCannot, "follow this link: ", error.reason()));
      return;
    }
    if (!status) {
      keep_link(path, child, child.link_target);
    } else if (*target == root_->disk_path || fs::is_beneath(*target, root_->disk_path)) {
      // An absolute target would point at the sender's tree, and not at the copy.
      const std::string inside = root_->name + target->substr(root_->disk_path.size());
      const bool absolute = child.link_target.starts_with('/');
      keep_link(path, child, absolute ? relative_path(fs::parent_of(path), inside) : child.link_target);
    } else if (status->kind == fs::Kind::directory) {
      skip(path, "it is a link to a folder outside what is being sent; send that folder too");
    } else {
      if (status->kind == fs::Kind::file && filter_.wants(path)) {
        session_.notice_once(Severity::note, cat(quote(path), " is a link that leaves ", quote(root_->name),
                                                 ", so it is sent as the file that it names"));
      }
      add(path, *target, {.name = child.name, .status = *status});
    }
  }

  void keep_link(const std::string& path, const Child& child, std::string target) {
    scan_.add({.path = path,
               .kind = EntryKind::link,
               .mode = 0777,
               .mtime_ns = child.status.mtime_ns,
               .detail = std::move(target)});
  }

  Session& session_;
  const Stop& stop_;
  Filter filter_;
  GlobAudit audit_;
  const Root* root_ = nullptr;
  Scan scan_;
};

Root resolve_root(const std::string& path) {
  const std::optional<std::string> disk_path = fs::resolve(path);
  if (!disk_path) throw Error(ErrorKind::usage, cat(quote(path), " does not exist. Check the path"));
  std::string_view name = fs::name_of(std::string_view(path).substr(0, path.find_last_not_of('/') + 1));
  if (name == "." || name == "..") name = fs::name_of(*disk_path);
  if (const auto fault = fault_in_path(name)) {
    throw Error(ErrorKind::usage, cat("cannot send ", quote(path), ": ", *fault, ". Name what is in it instead"));
  }
  return {*disk_path, std::string(name)};
}

}  // namespace

void Scan::add(Entry entry, std::shared_ptr<SourceFile> file) {
  entries.push_back(std::move(entry));
  files.push_back(std::move(file));
}

Entry file_entry(std::string path, const fs::Status& status) {
  return {.path = std::move(path), .mode = status.mode, .size = status.size, .mtime_ns = status.mtime_ns};
}

Entry skipped_entry(std::string path, std::string reason) {
  return {.path = std::move(path), .kind = EntryKind::skipped, .detail = std::move(reason)};
}

bool stands_for_unread_data(const Entry& entry) {
  return entry.kind == EntryKind::skipped &&
         (entry.detail.starts_with(kCannot) || entry.detail.starts_with(kUnlistedFolder));
}

std::vector<Root> resolve_roots(const std::vector<std::string>& paths) {
  if (paths.empty()) throw Error(ErrorKind::usage, "there is nothing to send. Name a file or a folder");
  std::vector<Root> roots;
  std::map<std::string, std::string_view> named;
  for (const std::string& path : paths) {
    roots.push_back(resolve_root(path));
    const auto [earlier, is_new] = named.emplace(roots.back().name, path);
    if (is_new) continue;
    throw Error(ErrorKind::usage,
                cat(quote(earlier->second), " and ", quote(path), " would both arrive as ", quote(earlier->first),
                    ". Send a folder that holds both, or send them one by one"));
  }
  return roots;
}

const Root& root_of(const std::vector<Root>& roots, std::string_view path) {
  const std::string_view name = fs::take_component(path);
  return *std::find_if(roots.begin(), roots.end(), [&](const Root& root) { return root.name == name; });
}

std::string disk_path_of(const std::vector<Root>& roots, std::string_view path) {
  const Root& root = root_of(roots, path);
  return cat(root.disk_path, path.substr(root.name.size()));
}

Scan scan(const std::vector<Root>& roots, Session& session, const Stop& stop) {
  Scanner scanner(session, stop);
  for (const Root& root : roots) scanner.add_root(root);
  return std::move(scanner).finish();
}

}  // namespace ptx::sender
