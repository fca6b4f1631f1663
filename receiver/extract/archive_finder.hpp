#pragma once

#include <map>

#include "common/base/session.hpp"
#include "receiver/extract/joined_file.hpp"
#include "receiver/extract/split_names.hpp"

namespace ptx::receiver {

/// What a file turns out to be, for --extract. Reasons are safe to print.
struct Finding {
  std::vector<std::string> parts;  ///< The paths that add up to an archive. Empty if there is none to unpack.
  std::string why_left;            ///< Set if `parts` is empty.
  std::string fault;               ///< Set if it is known already that the archive cannot be unpacked.
  std::string fault_if_cut;        ///< Set if more parts could make it whole.
  bool ends_with_full_part = false;
};

/// Tells the archives in one folder from its other files, by name and content, and finds the parts of split ones.
class ArchiveFinder {
 public:
  /// `arrived` holds the paths that this transfer has verified. The references must outlive this.
  ArchiveFinder(const fs::Directory& root, std::string folder, const std::set<std::string>& arrived, Session& session);

  /// Nothing for a file that an earlier call has covered. If it `is_alone` in its transfer, then it was meant to be
  /// unpacked, and a start that is too damaged to be recognised counts as an archive's.
  std::optional<Finding> examine(const std::string& name, bool is_alone);
  /// The files that belong in the archive `name`, and that lie beside it.
  [[nodiscard]] std::vector<std::string> find_left_out(std::string_view name) const;

 private:
  enum class Packing { unknown, undecodable, bare_tar, checked_archive, model, other_archive };

  [[nodiscard]] std::vector<std::string> paths_of(std::span<const std::string> names) const;
  Packing content_of(std::span<const std::string> names, NameKind kind);
  Packing read_content(JoinedFile& file, NameKind kind);
  bool is_whole(const std::string& name);
  std::optional<PartSeries> find_split_archive(const PartName& first);
  Finding examine_parts(const PartName& first, PartSeries series);
  std::optional<Finding> examine_later_part(const std::string& name);
  Finding examine_file(const std::string& name, bool is_alone);

  const fs::Directory& root_;
  const std::string folder_;
  const std::set<std::string>& arrived_;
  Session& session_;
  FolderNames names_;
  std::set<std::string> covered_;
  std::map<std::string, std::optional<PartSeries>> series_;  ///< By the name of the first part.
};

}  // namespace ptx::receiver
