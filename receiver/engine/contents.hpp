#pragma once

#include "common/base/session.hpp"
#include "common/model/listing.hpp"
#include "receiver/source.hpp"

namespace ptx::receiver {

/// Asks a source what it has. It confirms nothing, so a sender goes on waiting.
Contents list_contents(Source& source, Session& session);

}  // namespace ptx::receiver
