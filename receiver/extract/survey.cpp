#include "receiver/extract/survey.hpp"

#include <map>
#include <unordered_map>
#include <utility>

#include "common/base/binary.hpp"
#include "common/base/text.hpp"
#include "common/checkpoint/find_saves.hpp"
#include "common/fs/confined.hpp"
#include "common/fs/path.hpp"
#include "receiver/extract/archive_reader.hpp"

namespace ptx::receiver {
namespace {

/// About what a disk spends on having one more file or folder.
constexpr std::uint64_t kEntryOverhead = 4 * kKiB;
constexpr std::uint64_t kLargestMember = std::uint64_t{kMostChunks} * kLargestChunk;

[[noreturn]] void refuse(std::string_view path, std::string_view fault) {
  constexpr std::size_t kShown = 200;
  throw Malformed(cat("refused the path ", quote(path.substr(0, kShown)), ": ", fault));
}

/// Drops the "./", the doubled slashes and the final slash that tar programs write. Returns "" for the top folder,
/// which is "." to tar, and "/" to Python's `arcname=""`.
std::string normalise(std::string_view stored) {
  std::string path;
  for (std::string_view rest = stored; !rest.empty();) {
    const std::string_view name = fs::take_component(rest);
    if (name.empty() || name == ".") continue;
    if (!path.empty()) path += '/';
    path += name;
  }
  if (path.empty()) return path;
  if (const auto fault = fault_in_path(stored.starts_with('/') ? '/' + path : path)) refuse(stored, *fault);
  return path;
}

/// macOS writes only the low 32 bits of a size into a zip, so the data must tell the rest.
void measure(MemberHeader& member, ArchiveReader& reader, const Destination& destination) {
  while (const std::optional<MemberBytes> extent = reader.next_extent()) {
    if (extent->offset + extent->bytes.size() <= member.entry.size) continue;
    member.disk_bytes = member.entry.size += 4 * kGiB;
    destination.require_space(member.disk_bytes);
  }
}

/// The globs that are left to choose among an archive's members.
std::vector<std::string> without_those_for(std::string_view archive_path, std::vector<std::string> include) {
  // One that matches a folder above it matches the members too.
  if (Filter(include, {}).wants(fs::parent_of(archive_path))) return {};
  std::erase_if(include, [&](const std::string& glob) { return Filter({glob}, {}).wants(archive_path); });
  return include;
}

class Surveyor {
 public:
  Surveyor(std::string_view archive_path, const Destination& destination, GlobAudit& audit, Session& session)
      : folder_(fs::parent_of(archive_path)),
        destination_(destination),
        tree_(*destination.root()),
        audit_(audit),
        options_(session.options()),
        is_named_(Filter(options_.include, {}).wants(archive_path)),
        filter_(without_those_for(archive_path, options_.include), options_.exclude) {}

  void add(MemberHeader member) {
    SeenMember item{std::move(member.entry), members_++, member.disk_bytes};
    const std::string inner_path = normalise(item.entry.path);
    count_against_limits(item.entry);
    if (inner_path.empty() && item.entry.is_folder()) return;
    if (inner_path.empty()) refuse(item.entry.path, "it has no name");
    if (member.hard_link_to) item = original_of(item.entry.path, *member.hard_link_to);
    item.is_hard_link = member.hard_link_to.has_value();
    item.entry.path = fs::join(folder_, inner_path);
    audit_.see(item.entry.path);
    // macOS's tar puts the extended attributes of "run" in a "._run" beside it, which is no reason to refuse the rest.
    const std::string& path = item.entry.path;
    if (path.starts_with("._") && fs::parent_of(path).empty() && !destination_.takes_dot_names()) return;
    admit(item);

    const auto [known, is_new] = index_of_.emplace(item.entry.path, items_.size());
    if (is_new) {
      items_.push_back(std::move(item));
    } else if (items_[known->second].entry.kind == item.entry.kind) {
      items_[known->second] = std::move(item);  // `tar --append` puts a newer version after the old one.
    } else {
      refuse(item.entry.path, "it is listed twice, as different kinds of thing");
    }
  }

  ArchiveSurvey finish() && {
    // An archive that was asked for by name is wanted whole, unless other globs choose among its members.
    if (is_named_ && !wants_any_) {
      filter_ = Filter({}, options_.exclude);
      for (const SeenMember& item : items_) admit(item);
    }
    std::vector<Entry> all;
    all.reserve(items_.size());
    for (SeenMember& item : items_) all.push_back(std::move(item.entry));
    const std::vector<bool> selected = filter_.select(all);

    std::vector<Entry> entries;
    std::map<std::uint32_t, Holder> by_member;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (!selected[i]) continue;
      if (all[i].kind == EntryKind::file) {
        const SeenMember& item = items_[i];
        Holder& content = by_member.try_emplace(item.member, Holder{item.member, item.disk_bytes}).first->second;
        content.entries.push_back(static_cast<EntryIndex>(entries.size()));
      }
      entries.push_back(std::move(all[i]));
    }
    checkpoint::find_saves(entries);
    ArchiveSurvey survey{Listing({.chunk_size = kLargestChunk}, std::move(entries))};
    for (auto& [member, content] : by_member) survey.contents.push_back(std::move(content));
    return survey;
  }

 private:
  struct SeenMember {
    Entry entry;
    std::uint32_t member = 0;
    std::uint64_t disk_bytes = 0;
    bool is_hard_link = false;
  };

  void admit(const SeenMember& item) {
    if (!filter_.wants(item.entry.path)) return;
    wants_any_ = true;
    destination_.check_dot_name(item.entry.path);
    reserve_space(item);
  }

  void count_against_limits(const Entry& entry) {
    name_bytes_ += folder_.size() + entry.path.size() + entry.target().size();
    if (members_ > kMostEntries) throw Malformed(cat("it has over ", kMostEntries, " files and folders"));
    if (name_bytes_ > kMostListingBytes) throw Malformed(cat("its names are over ", kMostListingBytes / kMiB, " MiB"));
    if (entry.size > kLargestMember) refuse(entry.path, cat("it is over ", format_size(kLargestMember)));
  }

  /// A hard link can only name an earlier member, and never something on the disk.
  SeenMember original_of(std::string_view path, std::string_view target) {
    const auto found = index_of_.find(fs::join(folder_, normalise(target)));
    if (found == index_of_.end() || items_[found->second].entry.is_folder()) {
      refuse(path, "it is a hard link to no file in the archive");
    }
    count_against_limits(items_[found->second].entry);
    return items_[found->second];
  }

  /// A file whose place is taken is counted only if it is sure to replace what is there. Space for any other is checked
  /// when it turns out to differ.
  void reserve_space(const SeenMember& item) {
    std::optional<fs::Status> old;
    try {
      old = tree_.status(item.entry.path);
    } catch (const fs::SystemError& error) {
      if (error.is_disk_trouble()) throw;
      return;  // Staging meets the same fault, and names the file.
    }
    if (old && (!options_.overwrite || old->size == item.entry.size || item.entry.kind != EntryKind::file)) return;
    needed_ += item.disk_bytes + kEntryOverhead;
    if (item.is_hard_link && item.disk_bytes > largest_spool_) {
      needed_ += item.disk_bytes - std::exchange(largest_spool_, item.disk_bytes);
    }
    destination_.require_space(needed_);
  }

  std::string folder_;
  const Destination& destination_;
  fs::Confined tree_;
  GlobAudit& audit_;
  const Options& options_;
  bool is_named_;
  Filter filter_;
  bool wants_any_ = false;
  std::vector<SeenMember> items_;
  std::unordered_map<std::string, std::size_t> index_of_;
  std::uint32_t members_ = 0;
  std::uint64_t name_bytes_ = 0;
  std::uint64_t needed_ = 0;
  std::uint64_t largest_spool_ = 0;
};

}  // namespace

ArchiveSurvey survey_archive(JoinedFile& archive, const Destination& destination, GlobAudit& audit, Session& session) {
  Surveyor surveyor(archive.paths().front(), destination, audit, session);
  ArchiveReader reader(archive, session);
  while (std::optional<MemberHeader> member = reader.next_member()) {
    if (reader.is_zip() && member->entry.kind == EntryKind::file) measure(*member, reader, destination);
    surveyor.add(*std::move(member));
  }
  return std::move(surveyor).finish();
}

}  // namespace ptx::receiver
