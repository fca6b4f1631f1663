// The first pass over an archive, which writes nothing.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/model/filter.hpp"
#include "receiver/disk/destination.hpp"
#include "receiver/extract/joined_file.hpp"

namespace ptx::receiver {

/// A member of the archive that holds a file's bytes.
struct Holder {
  std::uint32_t member = 0;  ///< Its place among all the members.
  std::uint64_t disk_bytes = 0;
  std::vector<EntryIndex> entries;  ///< The files that have these bytes: several where there are hard links.
};

/// What an archive unpacks to.
struct ArchiveSurvey {
  Listing listing;               ///< What the filters select, with paths from the destination's root.
  std::vector<Holder> contents;  ///< In the archive's order.
};

/// Reads through `archive`. Throws ErrorKind::remote if it is damaged, unsafe or over the limits,
/// and ErrorKind::storage as soon as it is seen not to fit on the disk. `audit` sees every member.
ArchiveSurvey survey_archive(JoinedFile& archive, const Destination& destination, GlobAudit& audit, Session& session);

}  // namespace ptx::receiver
