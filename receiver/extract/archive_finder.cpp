#include "receiver/extract/archive_finder.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "receiver/extract/archive_reader.hpp"

namespace ptx::receiver {
namespace {

constexpr std::string_view kSendAgain = ". Send it, and receive with --extract again";

bool starts_as_tar(JoinedFile& file) {
  const std::unique_ptr<ArchiveBytes> bytes = ArchiveBytes::open(file);
  std::string head;
  while (head.size() < kTarSignatureEnd) {
    const ByteView more = bytes->next();
    if (more.empty()) return false;
    head += text_of(more).substr(0, kTarSignatureEnd - head.size());
  }
  return head.ends_with(kTarSignature);
}

/// All of a zip's, and of a tar those that are quick to reach. Damage ends the list, and is left for the unpacking.
std::vector<std::string> member_paths_of(JoinedFile& file, bool is_zip, Session& session) {
  constexpr std::uint64_t kMostSkipped = 16 * kMiB;
  constexpr std::size_t kMostInTar = 32;
  std::vector<std::string> paths;
  std::uint64_t path_bytes = 0;
  try {
    ArchiveReader reader(file, session);
    for (std::uint64_t skipped = 0; is_zip || (skipped < kMostSkipped && paths.size() < kMostInTar);) {
      std::optional<MemberHeader> member = reader.next_member();
      if (!member || paths.size() == kMostEntries || path_bytes > kMostListingBytes) break;
      skipped += member->entry.size;
      path_bytes += member->entry.path.size();
      paths.push_back(std::move(member->entry.path));
    }
  } catch (const Malformed&) {
    return paths;
  }
  return paths;
}

std::string explain_cut(const PartSeries& series, std::span<const std::uint64_t> sizes) {
  const std::string last = quote(series.parts.back());
  const std::string missing = cat("the part ", quote(series.next), " is missing");
  if (sizes.size() == 1) return cat("it is cut short, or ", missing, kSendAgain);
  return cat(sizes.back() + 1 < sizes.front() ? cat("the part ", last, " is short") : missing, kSendAgain);
}

}  // namespace

ArchiveFinder::ArchiveFinder(const fs::Directory& root, std::string folder, const std::set<std::string>& arrived,
                             Session& session)
    : root_(root), folder_(std::move(folder)), arrived_(arrived), session_(session) {
  fs::Confined tree(root);
  if (const fs::Directory* directory = tree.find(folder_)) {
    for (std::string& name : directory->names()) names_.insert(std::move(name));
  }
  // These may be on the disk under substitutes.
  const std::string start = folder_.empty() ? "" : folder_ + '/';
  for (auto path = arrived.lower_bound(start); path != arrived.end() && path->starts_with(start); ++path) {
    if (fs::parent_of(*path) == folder_) names_.emplace(fs::name_of(*path));
  }
}

std::vector<std::string> ArchiveFinder::paths_of(std::span<const std::string> names) const {
  std::vector<std::string> paths;
  for (const std::string& name : names) paths.push_back(fs::join(folder_, name));
  return paths;
}

std::vector<std::string> ArchiveFinder::find_left_out(std::string_view name) const {
  std::vector<std::string> names;
  if (is_zip_from_drive(name))
    std::copy_if(names_.begin(), names_.end(), std::back_inserter(names), is_left_out_by_drive);
  return paths_of(names);
}

ArchiveFinder::Packing ArchiveFinder::read_content(JoinedFile& file, NameKind kind) {
  const Signature signature = signature_of(file);
  if (signature == Signature::pickle) return Packing::model;
  if (signature == Signature::other_archive) return Packing::other_archive;
  try {
    if (signature != Signature::zip && !starts_as_tar(file)) return Packing::unknown;
  } catch (const Malformed&) {
    return Packing::undecodable;
  }
  if (is_model_or_document(member_paths_of(file, signature == Signature::zip, session_), kind)) return Packing::model;
  return signature == Signature::none ? Packing::bare_tar : Packing::checked_archive;
}

ArchiveFinder::Packing ArchiveFinder::content_of(std::span<const std::string> names, NameKind kind) {
  try {
    JoinedFile file(root_, paths_of(names));
    return read_content(file, kind);
  } catch (const Malformed&) {
    return Packing::unknown;
  } catch (const fs::SystemError& error) {
    if (error.is_disk_trouble()) throw;
    return Packing::unknown;
  }
}

bool ArchiveFinder::is_whole(const std::string& name) {
  try {
    JoinedFile file(root_, paths_of({&name, 1}));
    ArchiveReader reader(file, session_);
    bool has_members = false;
    while (reader.next_member()) has_members = true;
    return has_members;
  } catch (const Malformed&) {
    return false;
  }
}

/// Whole archives are numbered too, as in shard-000.tar, and are never joined.
std::optional<PartSeries> ArchiveFinder::find_split_archive(const PartName& first) {
  if (first.kind() == NameKind::other) return std::nullopt;
  PartSeries series = list_parts(first, names_);
  if (series.parts.size() == 1 && series.later.empty()) return std::nullopt;
  const Packing content = content_of(series.parts, first.kind());
  const bool is_archive = content == Packing::bare_tar || content == Packing::checked_archive ||
                          (content == Packing::undecodable && first.is_evident());
  if (content == Packing::model && !is_whole(series.parts.front()))
    covered_.insert(series.parts.begin(), series.parts.end());
  if (!is_archive || is_whole(series.parts.front())) return std::nullopt;
  // But the end of a bare tar is a whole tar if it starts with a member.
  const auto stands_alone = [&](const std::string& name) {
    return (content != Packing::bare_tar || kind_of_name(name) == NameKind::archive) && is_whole(name);
  };
  if (series.parts.size() > 1 && stands_alone(series.parts[1])) return std::nullopt;
  std::erase_if(series.later, stands_alone);
  return series;
}

Finding ArchiveFinder::examine_parts(const PartName& first, PartSeries series) {
  covered_.insert(series.parts.begin(), series.parts.end());
  covered_.insert(series.later.begin(), series.later.end());
  const bool is_bare_tar = content_of(series.parts, first.kind()) == Packing::bare_tar;
  Finding finding;
  std::vector<std::uint64_t> sizes;
  fs::Confined tree(root_);
  for (std::string& path : paths_of(series.parts)) {
    if (!arrived_.contains(path)) {
      // What follows a last part that has just arrived is left over from a longer archive.
      if (sizes.size() > 1 && sizes.back() + 1 < sizes.front() && arrived_.contains(finding.parts.back())) break;
      if (is_bare_tar) {
        finding.fault_if_cut =
            cat("the part ", quote(fs::name_of(path)), " did not come with this transfer, and a tar ",
                "without compression has no checksum to show that it belongs. Send all parts at once");
        break;
      }
    }
    sizes.push_back(tree.status(path).value_or(fs::Status()).size);
    finding.parts.push_back(std::move(path));
  }
  if (finding.parts.empty()) return {.parts = paths_of(series.parts), .fault = finding.fault_if_cut};
  series.parts.resize(sizes.size());
  if (finding.fault_if_cut.empty()) finding.fault_if_cut = explain_cut(series, sizes);
  finding.ends_with_full_part = sizes.back() == sizes.front();
  if (const std::optional<std::size_t> part = find_short_part(sizes)) {
    finding.fault = cat("the part ", quote(series.parts[*part]), " is short: it has ", sizes[*part],
                        " bytes and another has ", *std::max_element(sizes.begin(), sizes.end()), kSendAgain);
  }
  return finding;
}

std::optional<Finding> ArchiveFinder::examine_later_part(const std::string& name) {
  const std::optional<PartName> first = find_missing_first_part(name, names_);
  if (!first) return std::nullopt;
  // A count may start at 01, and a whole archive may have a number after its name.
  const Packing content = content_of({&name, 1}, first->kind());
  const bool is_numbered = first->counter.starts_with('0');
  if (content != Packing::unknown && (content != Packing::bare_tar || is_numbered)) return std::nullopt;
  for (const std::string& other : names_) {
    if (other.size() == name.size() && other.starts_with(first->prefix)) covered_.insert(other);
  }
  PartName one = *first;
  one.counter.back() = '1';
  const std::string alternative = is_numbered && !names_.contains(one.text()) ? " or " + quote(one.text()) : "";
  return Finding{.parts = paths_of({&name, 1}),
                 .fault = cat("the first part, ", quote(first->text()), alternative, ", is missing", kSendAgain)};
}

Finding ArchiveFinder::examine_file(const std::string& name, bool is_alone) {
  const std::optional<PartName> first = find_first_part(name, names_);
  const bool is_first_part = first && first->text() == name && first->is_evident();
  const NameKind kind = is_first_part ? first->kind() : kind_of_name(name);
  if (kind == NameKind::other) return {.why_left = "has the name of another kind of file"};
  const Packing content = content_of({&name, 1}, kind);
  if (content == Packing::model) return {.why_left = "is a model or a document, which is used as it is"};
  Finding finding{.parts = paths_of({&name, 1})};
  if (content == Packing::other_archive) {
    const std::string why = "is in a format that ptx does not unpack, such as 7z, rar, lz4 or a volume of `zip -s`";
    if (kind != NameKind::archive) return {.why_left = why};
    finding.fault = "it " + why;
  }
  const bool is_meant = kind_of_name(name) == NameKind::archive;
  if (!is_meant && (content == Packing::unknown || (content == Packing::undecodable && !is_alone && !is_first_part))) {
    return {.why_left = "is no tar or zip archive"};
  }
  if (is_first_part) finding.fault_if_cut = explain_cut(list_parts(*first, {name}), std::vector<std::uint64_t>(1));
  return finding;
}

std::optional<Finding> ArchiveFinder::examine(const std::string& name, bool is_alone) {
  session_.stop().check();
  session_.meter().note_progress();
  if (covered_.contains(name)) return std::nullopt;
  if (const std::optional<PartName> first = find_first_part(name, names_)) {
    const auto [known, is_new] = series_.try_emplace(first->text());
    if (is_new) known->second = find_split_archive(*first);
    const std::optional<PartSeries>& series = known->second;
    const auto holds = [&](const std::vector<std::string>& names) {
      return std::find(names.begin(), names.end(), name) != names.end();
    };
    if (series && (holds(series->parts) || (first->kind() == NameKind::archive && holds(series->later))))
      return examine_parts(*first, *series);
    if (covered_.contains(name)) return std::nullopt;
  }
  if (std::optional<Finding> finding = examine_later_part(name)) return finding;
  return examine_file(name, is_alone);
}

}  // namespace ptx::receiver
