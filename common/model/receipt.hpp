#pragma once

#include <string>

#include "common/model/listing.hpp"

namespace ptx {

/// How a receiver's work on one listing ended. The values are part of the wire protocol.
enum class Verdict : std::uint8_t {
  complete = 0,    ///< It holds all that it asked for and the source could supply.
  incomplete = 1,  ///< Something at the destination is in the way, or a watch has more to fetch.
  failed = 2,      ///< It stopped on an error.
  looked = 3,      ///< A dry run or a verify.
};

/// What a receiver tells its source.
struct Receipt {
  Verdict verdict = Verdict::complete;
  std::string message;  ///< For the person at the sender. Untrusted.
  Ranges held;          ///< Entries that are verified and durable. It may leave some out, but never adds one.
  Ranges declined;      ///< Entries that it will not fetch: filtered out, or kept from their place. Likewise.
  Tally tally;
  std::uint64_t bytes_reused = 0;
  std::uint64_t bytes_repaired = 0;

  bool operator==(const Receipt&) const = default;
};

/// `entry` may be coded against any part of `base`, which the receiver holds.
struct Basis {
  EntryIndex entry = 0;
  EntryIndex base = 0;

  bool operator==(const Basis&) const = default;
};

}  // namespace ptx
