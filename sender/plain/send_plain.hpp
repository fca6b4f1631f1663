#pragma once

#include <vector>

#include "sender/source/scan.hpp"

namespace ptx::sender {

/// Offers `roots` at the URL in `options.destination`, as a stream that any HTTP client can fetch: one file as it is,
/// and anything else as a tar.gz. Starts over whenever the stream is cut, and returns once the relay has passed it on.
/// Dry runs are the caller's to handle.
Result send_plain(const std::vector<Root>& roots, const SendOptions& options, Session& session);

}  // namespace ptx::sender
