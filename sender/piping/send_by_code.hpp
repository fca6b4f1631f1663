#pragma once

#include "common/crypto/code.hpp"
#include "sender/source/snapshot_source.hpp"

namespace ptx::sender {

/// Offers `source` through the session's relay until a receiver confirms that it holds everything. The command
/// for the receiver names `given_bases`, which are the session's as the user wrote them.
Result send_by_code(SnapshotSource& source, const crypto::Code& code, Compression compression, Session& session,
                    const std::vector<std::string>& given_bases = {});

}  // namespace ptx::sender
