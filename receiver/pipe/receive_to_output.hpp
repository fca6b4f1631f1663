#pragma once

#include "receiver/pipe/standard_output.hpp"
#include "receiver/source.hpp"

namespace ptx::receiver {

/// Writes the one file that `source` has, or that the options select, to `output`: in order, and each byte only once it
/// is verified. It carries on after a source has restarted, if the file still starts with what was written.
Result receive_to_output(Source& source, StandardOutput& output, Session& session);

}  // namespace ptx::receiver
