#pragma once

#include <functional>

#include "receiver/inventory/job.hpp"

namespace ptx::receiver {

/// Called after each round with the files that have arrived or were found identical. Returns the problems of unpacking.
using Unpacker =
    std::function<std::vector<FileReport>(Destination&, const std::vector<std::string>& paths, bool is_last)>;

/// Brings the folder `directory` into line with `source`, round after round until the source has nothing new, and
/// tells the source how it went. It knows no transport.
Result run_engine(Source& source, const std::string& directory, Mode mode, Session& session,
                  const Unpacker& unpacker = {});

}  // namespace ptx::receiver
