// A mount may be an object store in disguise, which takes a file well only if it is written once and in order. For such
// a destination, files are put together on the local disk.
#pragma once

#include <optional>

#include "common/base/session.hpp"
#include "common/fs/directory.hpp"
#include "common/model/listing.hpp"

namespace ptx::receiver {

/// No more is fetched while this much is waiting to be copied to the mount.
inline constexpr std::uint64_t kMostBytesAwaitingCopy = kGiB;

/// How much of the local disk it takes to pass these files on.
std::uint64_t cache_bytes_for(const Listing& listing);

/// The local folder of `destination`. Nothing if it needs none, or, with a warning, if there is no room for one.
std::optional<fs::Directory> open_local_cache(const fs::Directory& destination, const Listing& listing,
                                              Session& session);
/// Removes that folder if it is empty.
void remove_local_cache(const fs::Directory& cache);

/// Writes a file afresh under the same name in `to`, in order, and closes it.
void copy_in_order(const fs::Directory& from, const std::string& name, const fs::Directory& to, Session& session);

}  // namespace ptx::receiver
