#pragma once

#include "common/base/session.hpp"
#include "common/wire/request.hpp"
#include "sender/source/snapshot_source.hpp"

namespace ptx::sender {

/// A smaller file could save less than it costs to compare, so it neither is a --base nor has one.
inline constexpr std::uint64_t kSmallestBaseFile = 32 * kKiB;

/// A snapshot as receivers see it.
struct Offer {
  Offer(std::shared_ptr<const Snapshot> offered, Bytes description)
      : snapshot(std::move(offered)), encoded(std::move(description)), id(hash_of(encoded)) {}

  std::shared_ptr<const Snapshot> snapshot;
  Bytes encoded;  ///< Its listing, or for a --base its wire::BaseFiles.
  wire::ListingId id;
};

/// Lists the files of Options::bases, so that a receiver can find its own copies. It may ask for their hashes, but
/// never for their data. Null if there are none.
std::shared_ptr<const Offer> offer_base(Session& session);

/// The receiver's flags for these bases, each after a space. A home folder is written as `~`, to suit another machine.
std::string base_flags(const std::vector<std::string>& bases, std::string_view home);

}  // namespace ptx::sender
