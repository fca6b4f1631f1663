#pragma once

#include <string>

#include "common/base/session.hpp"

namespace ptx::receiver {

/// Waits for the stream at `url`, delivers it as one file to `options.directory`, and unpacks it if asked to. After a
/// cut it waits again if the sender has promised another offer, and otherwise throws ErrorKind::link.
Result receive_plain(const std::string& url, const ReceiveOptions& options, Session& session);

}  // namespace ptx::receiver
