#pragma once

#include <string>
#include <vector>

#include "common/model/filter.hpp"
#include "receiver/disk/destination.hpp"

namespace ptx::receiver {

/// Unpacks the verified archive that `parts` add up to into the folder that holds them, under the rules for received
/// files. It keeps the archive, and a repeat changes nothing. Reports every member and returns the problems. Throws
/// Malformed for an archive that is damaged or unsafe, of which nothing is published, and ErrorKind::storage if it does
/// not fit. `destination` must be claimed.
std::vector<FileReport> unpack_archive(const std::vector<std::string>& parts, const Destination& destination,
                                       GlobAudit& audit, Session& session);

}  // namespace ptx::receiver
