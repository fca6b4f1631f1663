#pragma once

#include "common/model/listing.hpp"
#include "receiver/disk/destination.hpp"

namespace ptx::receiver {

/// A sender takes a confirmation only if the source has not changed under the transfer. When it does not answer, this
/// names what arrived and may have been in the middle of a save: what was fresh and is not whole by its own format.
std::vector<FileReport> find_unconfirmed(const Listing& listing, const Ranges& held, std::int64_t listed_at_ns,
                                         const Destination& destination);

}  // namespace ptx::receiver
