#include "receiver/extract/extractor.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "receiver/extract/libarchive_input.hpp"
#include "receiver/extract/unpack.hpp"

namespace ptx::receiver {

std::vector<EntryIndex> Extractor::expect(const Listing& listing) {
  std::map<std::string_view, FolderNames> folders;
  std::vector<EntryIndex> files;
  for (EntryIndex index = 0; index < listing.size(); ++index) {
    const std::string& path = listing[index].path;
    audit_.see(path);
    if (listing[index].kind != EntryKind::file) continue;
    folders[fs::parent_of(path)].emplace(fs::name_of(path));
    files.push_back(index);
  }
  const bool is_alone = files.size() == 1;
  std::erase_if(files, [&](EntryIndex index) {
    const std::string_view name = fs::name_of(listing[index].path);
    if (kind_of_name(name) == NameKind::archive || (is_alone && kind_of_name(name) != NameKind::other)) return false;
    const std::optional<PartName> first = find_first_part(name, folders[fs::parent_of(listing[index].path)]);
    return !first || !first->is_evident() || first->kind() == NameKind::other;
  });
  return files;
}

std::vector<FileReport> Extractor::unpack(Destination& destination, const std::vector<std::string>& paths,
                                          bool is_last) {
  arrived_.insert(paths.begin(), paths.end());
  const bool is_alone = is_last && arrived_.size() == 1;
  std::set<std::string> due(paths.begin(), paths.end());
  if (is_last) due.merge(waiting_);
  std::map<std::string, std::vector<std::string>> by_folder;
  for (const std::string& path : due) by_folder[std::string(fs::parent_of(path))].emplace_back(fs::name_of(path));

  std::vector<FileReport> problems;
  for (auto& [folder, names] : by_folder) {
    std::sort(names.begin(), names.end(), natural_less);
    // All are examined first, so that what is unpacked cannot pass for a part.
    std::vector<std::pair<std::string, Finding>> archives;
    ArchiveFinder finder(*destination.root(), folder, arrived_, session_);
    for (const std::string& name : names) {
      std::optional<Finding> finding = finder.examine(name, is_alone);
      if (finding && finding->parts.empty()) why_left_ = finding->why_left;
      if (finding && !finding->parts.empty()) archives.emplace_back(fs::join(folder, name), *std::move(finding));
    }
    for (const auto& [path, finding] : archives) {
      for (FileReport& problem : unpack_one(finding, path, destination, is_last))
        problems.push_back(std::move(problem));
      for (const std::string& loose : finder.find_left_out(fs::name_of(path))) {
        if (left_out_.insert(loose).second) problems.push_back(report_left_out(loose));
      }
    }
  }
  if (is_last) warn_of_idle_flags();
  return problems;
}

std::vector<FileReport> Extractor::unpack_one(const Finding& finding, const std::string& path, Destination& destination,
                                              bool is_last) {
  found_archive_ = true;
  std::string fault = finding.fault;
  // Trying after each part would read the first ones over and over.
  bool may_grow = !fault.empty() || (finding.ends_with_full_part && !is_last);
  try {
    if (!may_grow) {
      destination.claim();
      std::vector<FileReport> problems = unpack_archive(finding.parts, destination, audit_, session_);
      has_unpacked_ = true;
      for (const std::string& part : finding.parts) {
        audit_.see(part);
        arrived_.erase(part);
        waiting_.erase(part);
      }
      return problems;
    }
  } catch (const CutShort& cut) {
    may_grow = !finding.fault_if_cut.empty();
    fault = may_grow ? finding.fault_if_cut : cut.what();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::remote) throw;
    fault = error.what();
  }
  if (may_grow && !is_last) {
    waiting_.insert(path);
    return {};
  }
  const std::optional<fs::Status> status = fs::Confined(*destination.root()).status(finding.parts.front());
  const FileReport problem{finding.parts.front(), status ? status->size : 0, FileStatus::undelivered,
                           cat("nothing was unpacked from it: ", fault), Reason::not_unpacked};
  session_.report(problem);
  return {problem};
}

FileReport Extractor::report_left_out(const std::string& path) {
  FileReport problem{
      path, 0, FileStatus::undelivered,
      "Google Drive left it out of the zip, and does not say where it belongs. This puts it in its place "
      "without fetching it again: ptx receive gdrive://FOLDER --base THIS-FOLDER",
      Reason::not_unpacked};
  session_.report(problem);
  return problem;
}

void Extractor::warn_of_idle_flags() {
  for (const std::string& complaint : has_unpacked_ ? audit_.complaints() : std::vector<std::string>())
    session_.notice_once(Severity::warning, NoticeCode::no_effect, complaint);
  if (found_archive_) return;
  const std::string why = arrived_.size() == 1 && !why_left_.empty()
                              ? cat(quote(*arrived_.begin()), ' ', why_left_)
                              : cat("there is no tar or zip archive among the ", count_of(arrived_.size(), "file"),
                                    " that arrived. Models and documents are left as they are");
  session_.notice(Severity::warning, NoticeCode::not_unpacked, cat("nothing was unpacked: ", why));
}

}  // namespace ptx::receiver
