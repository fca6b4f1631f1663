#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "receiver/disk/destination.hpp"

namespace ptx::receiver {

/// Whether `path` ends in .tar, .tar.gz or .tgz, in any case.
bool is_archive_name(std::string_view path);

/// Unpacks the verified archive at `path` into the folder that holds it, under the rules for received files. It keeps
/// the archive, and a repeat changes nothing. Reports every member and returns the problems. An archive that is damaged
/// or unsafe is itself the one problem, and nothing of it is published. Throws ErrorKind::storage if it does not fit.
std::vector<FileReport> extract_archive(Destination& destination, const std::string& path,
                                        const ReceiveOptions& options, Session& session);

}  // namespace ptx::receiver
