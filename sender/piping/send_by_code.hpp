#pragma once

#include "common/crypto/code.hpp"
#include "sender/source/snapshot_source.hpp"

namespace ptx::sender {

/// Offers `source` through the session's relay until a receiver confirms that it holds everything.
Result send_by_code(SnapshotSource& source, const crypto::Code& code, Compression compression, Session& session);

}  // namespace ptx::sender
