#pragma once

#include "sender/source/snapshot_source.hpp"

namespace ptx::sender {

/// Uploads the source's files to `options.destination`, which is gs://BUCKET/PREFIX, and follows a watching source
/// until its last round. What it acknowledges as held is committed, checked and in a written manifest.
Result send_to_bucket(SnapshotSource& source, const SendOptions& options, Session& session);

}  // namespace ptx::sender
