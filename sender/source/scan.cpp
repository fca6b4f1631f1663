#include "sender/source/scan.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "common/base/text.hpp"
#include "common/checkpoint/arrival_order.hpp"
#include "common/checkpoint/file_contents.hpp"
#include "common/fs/directory.hpp"
#include "common/fs/path.hpp"
#include "common/model/filter.hpp"
#include "common/model/links.hpp"
#include "sender/source/flaky_disk.hpp"

namespace ptx::sender {
namespace {

/// Google Drive shows its online documents as files that cannot be read.
bool is_drive_stub(std::string_view name) {
  static constexpr auto kEndings =
      std::to_array<std::string_view>({".gdoc", ".gsheet", ".gslides", ".gdraw", ".gform", ".gmap", ".gsite"});
  return std::any_of(kEndings.begin(), kEndings.end(), [&](std::string_view ending) { return name.ends_with(ending); });
}

/// A disk that compresses, or that counts no blocks, also reports less than the size, so the file has to confirm it.
std::uint64_t holes_in(const std::string& disk_path, const fs::Status& status) {
  if (status.size < status.allocated + 16 * kMiB) return 0;
  try {
    return fs::File::open_to_read(disk_path).has_holes() ? status.size - status.allocated : 0;
  } catch (const fs::SystemError&) {
    return 0;  // Its reader will say why.
  }
}

Problem cannot_list(std::string_view why) {
  return {Reason::unlisted, cat("the folder could not be listed", why), true};
}

/// Not even its kind is known, so it may be a folder.
Problem cannot_examine(std::string_view why) {
  return {Reason::unreadable, cat("the source cannot examine it: ", why), true};
}

std::string name_in(const std::string& pointer_path) {
  try {
    return checkpoint::name_in_pointer(checkpoint::contents_of(fs::File::open_to_read(pointer_path)));
  } catch (const fs::SystemError&) {
    return "";  // Its reader will say why.
  }
}

/// Something in a folder, as seen while the folder was open.
struct Child {
  std::string name;
  fs::Status status;
  std::string link_target;
  Problem fault;
  bool absent = false;
};

class Scanner {
 public:
  Scanner(const std::vector<Root>& roots, const checkpoint::Rules& rules, Session& session, const Stop& stop,
          const PathTest& is_known)
      : roots_(roots),
        rules_(rules),
        session_(session),
        stop_(stop),
        is_known_(is_known),
        filter_(session.options().include, session.options().exclude),
        audit_(session.options().include, session.options().exclude) {}

  void add_root(const Root& root) {
    root_ = &root;
    if (passes_over(root.name)) return;
    try {
      const std::optional<fs::Status> status = retrying([&] { return fs::status_of(root.disk_path); });
      if (status) {
        add(root.name, root.disk_path, {.name = root.name, .status = *status});
      } else {
        skip(root.name, kVanished.problem);
      }
    } catch (const fs::SystemError& error) {
      skip(root.name, cannot_list(": " + error.reason()));
    }
  }

  Scan finish() && {
    scan_.glob_complaints = audit_.complaints();
    return std::move(scan_);
  }

 private:
  template <typename Operation>
  auto retrying(Operation operation) -> decltype(operation()) {
    return despite_flaky_disk(session_.clock(), stop_, operation);
  }

  bool passes_over(std::string_view path) {
    audit_.see(path);
    // What tells whether a save is finished is looked at, even if it is not to be sent.
    const auto is_signal = [&] {
      return checkpoint::is_signal(fs::name_of(path)) || fs::name_of(path) == rules_.ready_file;
    };
    return (filter_.excludes(path) && !is_signal()) || (is_known_ && is_known_(path));
  }

  void skip(const std::string& path, Problem problem) { scan_.add(skipped_entry(path, std::move(problem))); }

  void add(const std::string& path, const std::string& disk_path, const Child& child) {
    if (scan_.entries.size() >= kMostEntries) {
      throw Error(ErrorKind::usage, cat("there are over ", kMostEntries,
                                        " files and folders, which is the limit of "
                                        "one transfer. Send them in parts, or leave some out with --exclude"));
    }
    if (child.fault) {
      skip(path, child.fault);
    } else if (child.status.kind == fs::Kind::directory) {
      add_folder(path, disk_path, child.status);
    } else if (child.status.kind == fs::Kind::link) {
      add_link(path, disk_path, child);
    } else if (child.status.kind != fs::Kind::file) {
      skip(path, {Reason::never_sent, "it is a pipe, socket or device, not a file"});
    } else if (is_drive_stub(child.name)) {
      skip(path, {Reason::never_sent, "it is a Google Drive shortcut with no contents; export the document instead"});
    } else {
      Entry entry = file_entry(path, child.status);
      entry.extras.set(&Extras::holes, holes_in(disk_path, child.status));
      if (checkpoint::is_pointer(child.name)) entry.extras.set(&Extras::target, name_in(disk_path));
      scan_.add(std::move(entry), std::make_shared<SourceFile>(disk_path, child.status));
    }
  }

  void add_folder(const std::string& path, const std::string& disk_path, const fs::Status& status) {
    std::vector<Child> children;
    try {
      children = retrying([&] { return children_of(path, disk_path); });
    } catch (const fs::SystemError& error) {
      skip(path, cannot_list(": " + error.reason()));
      return;
    }
    // A name from the disk can break a rule only by its length.
    const auto shorter = [](const Child& a, const Child& b) { return a.name.size() < b.name.size(); };
    if (const auto longest = std::max_element(children.begin(), children.end(), shorter); longest != children.end()) {
      if (const auto fault = fault_in_path(fs::join(path, longest->name))) {
        skip(path, cannot_list(", since a path in it cannot be sent: " + *fault));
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
      if (name.starts_with('.') && ascii_lower(name) == kPartialFolder) {
        scan_.destinations.push_back(path);
        continue;
      }
      if (passes_over(fs::join(path, name))) continue;
      examine_or_fault(folder, children.emplace_back(Child{.name = std::move(name)}));
    }
    settle_absentees(disk_path, folder, children);
    return children;
  }

  /// A name with nothing behind it has just been deleted, unless the folder still lists it, as a failing mount does.
  void settle_absentees(const std::string& disk_path, const fs::Directory& folder, std::vector<Child>& children) {
    if (std::none_of(children.begin(), children.end(), std::mem_fn(&Child::absent))) return;
    const std::vector<std::string> names = fs::Directory::open(disk_path).names();
    const std::set<std::string_view> still_listed(names.begin(), names.end());
    std::erase_if(children, [&](const Child& child) { return child.absent && !still_listed.contains(child.name); });
    for (Child& child : children) {
      if (child.absent) examine_or_fault(folder, child);
      if (child.absent) child.fault = cannot_examine("its folder lists it, and yet it is not found");
    }
  }

  void examine_or_fault(const fs::Directory& folder, Child& child) {
    try {
      child.absent = !retrying([&] { return examine(folder, child); });
    } catch (const fs::SystemError& error) {
      child.absent = error.is_absence();
      if (!child.absent) child.fault = cannot_examine(error.reason());
    }
  }

  /// Returns false if it has gone since the folder was listed.
  static bool examine(const fs::Directory& folder, Child& child) {
    const std::optional<fs::Status> status = folder.status(child.name);
    if (!status) return false;
    child.status = *status;
    if (status->kind == fs::Kind::link) child.link_target = folder.read_link(child.name);
    const bool readable_by_all = (status->mode & 0444U) == 0444U;
    if (status->kind == fs::Kind::file && !readable_by_all && !folder.can_read(child.name)) {
      child.fault = {Reason::unreadable, "the source cannot read it: Permission denied"};
    }
    return true;
  }

  void add_link(const std::string& path, const std::string& disk_path, const Child& child) {
    std::optional<std::string> target;
    std::optional<fs::Status> status;
    bool is_strangers = false;
    try {
      target = retrying([&] { return fs::resolve(disk_path); });
      if (target) status = retrying([&] { return fs::status_of(*target); });
      if (status) is_strangers = retrying([&] { return fs::is_strangers_link(disk_path, *target); });
    } catch (const fs::SystemError& error) {
      skip(path, {Reason::unreadable, "the source cannot follow this link: " + error.reason()});
      return;
    }
    if (!status) {
      keep_link(path, child, child.link_target);
    } else if (const Root* home = root_that_keeps(*target, *status)) {
      // A target that gets there by way of names that the copy lacks would dangle in it.
      const std::optional<std::string> named = path_named_by(path, child.link_target);
      const bool works = named && (*named == home->name || fs::is_beneath(*named, home->name));
      keep_link(path, child,
                works ? child.link_target : target_for(path, home->name + target->substr(home->disk_path.size())));
    } else if (status->kind == fs::Kind::directory) {
      skip(path, {Reason::never_sent, "it is a link to a folder outside what is being sent; send that folder too"});
    } else if (is_strangers) {
      skip(path, {Reason::never_sent,
                  "it is another user's link to a file outside what is being sent, which is not "
                  "theirs; make the link yourself if that file should go"});
    } else {
      if (status->kind == fs::Kind::file && filter_.wants(path)) {
        session_.notice_once(Severity::note, NoticeCode::link_followed,
                             cat(quote(path), " is a link that leaves ", quote(root_->name),
                                 ", so it is sent as the file that it names"));
      }
      add(path, *target, {.name = child.name, .status = *status});
    }
  }

  /// The root that a link to `target` can point into: its own, or for a folder any other too.
  [[nodiscard]] const Root* root_that_keeps(const std::string& target, const fs::Status& status) const {
    const auto holds = [&](const Root& root) {
      return target == root.disk_path || fs::is_beneath(target, root.disk_path);
    };
    if (holds(*root_)) return root_;
    const auto other = std::find_if(roots_.begin(), roots_.end(), holds);
    return other != roots_.end() && status.kind == fs::Kind::directory ? &*other : nullptr;
  }

  void keep_link(const std::string& path, const Child& child, std::string target) {
    scan_.add({.path = path,
               .kind = EntryKind::link,
               .mode = 0777,
               .mtime_ns = child.status.mtime_ns,
               .extras = Extras{.target = std::move(target)}});
  }

  const std::vector<Root>& roots_;
  const checkpoint::Rules& rules_;
  Session& session_;
  const Stop& stop_;
  const PathTest& is_known_;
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

Scan Scan::take(std::span<const EntryIndex> places) && {
  if (places.size() == entries.size() && std::is_sorted(places.begin(), places.end())) return std::move(*this);
  Scan taken;
  taken.entries.reserve(places.size());
  for (const EntryIndex place : places) taken.add(std::move(entries[place]), std::move(files[place]));
  return taken;
}

void Scan::keep(const std::vector<bool>& selected) {
  checkpoint::fit_rows_to(entries, selected);
  std::size_t kept = 0;
  for (std::size_t i = 0; i < selected.size(); ++i) {
    if (!selected[i]) continue;
    std::swap(entries[kept], entries[i]);
    std::swap(files[kept++], files[i]);
  }
  entries.resize(kept);
  files.resize(kept);
}

Scan in_arrival_order(Scan scan) {
  const std::vector<EntryIndex> order = checkpoint::arrival_order(scan.entries);
  return std::move(scan).take(order);
}

Entry file_entry(std::string path, const fs::Status& status) {
  return {.path = std::move(path), .mode = status.mode, .size = status.size, .mtime_ns = status.mtime_ns};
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

Scan walk(const std::vector<Root>& roots, const checkpoint::Rules& rules, Session& session, const Stop& stop,
          const PathTest& is_known) {
  Scanner scanner(roots, rules, session, stop, is_known);
  for (const Root& root : roots) scanner.add_root(root);
  return std::move(scanner).finish();
}

void sort_into_saves(Scan& scan, const checkpoint::Rules& rules, const Options& options) {
  checkpoint::find_saves(scan.entries, rules);
  if (options.include.empty() && options.exclude.empty() && !options.weights_only) return;
  std::vector<bool> selected = Filter(options.include, options.exclude).select(scan.entries);
  for (std::size_t i = 0; options.weights_only && i < selected.size(); ++i) {
    if (scan.entries[i].role == Role::state) selected[i] = false;
  }
  scan.keep(selected);
}

Scan scan(const std::vector<Root>& roots, const checkpoint::Rules& rules, Session& session, const Stop& stop,
          const PathTest& is_known) {
  Scan found = walk(roots, rules, session, stop, is_known);
  sort_into_saves(found, rules, session.options());
  return found;
}

}  // namespace ptx::sender
