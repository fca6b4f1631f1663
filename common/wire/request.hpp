// What a receiver asks of a sender. docs/internals/protocol.md gives the bytes.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/base/meter.hpp"
#include "common/crypto/code.hpp"
#include "common/model/receipt.hpp"

namespace ptx::wire {

inline constexpr std::uint8_t kVersion = 2;

/// A sealed request must fit one HTTP header on every relay, and these limits see to it.
inline constexpr std::size_t kMostRequestBytes = 4000;
inline constexpr std::size_t kMostRanges = 192;
inline constexpr std::size_t kMostBases = 64;
inline constexpr std::size_t kMostLackingRanges = 48;
inline constexpr std::size_t kMostMessageBytes = 400;

using RequestId = std::array<std::uint8_t, 16>;
/// The hash of an encoded listing.
using ListingId = Hash;

/// A sender knocks on its own door.
struct Ping {
  RunId run{};
  std::uint64_t started_ms = 0;  ///< Unix time. Of two senders on one code, the later one leaves.
  RunId heard{};                 ///< The last other sender whose ping this one got.
  bool operator==(const Ping&) const = default;
};

/// Asks for the current listing, unless it is still `known` after up to `wait_ms`.
struct List {
  ListingId known{};
  std::uint32_t wait_ms = 0;
  bool operator==(const List&) const = default;
};

/// Asks for the rest of a listing that arrived in part.
struct ListFrom {
  ListingId listing{};
  std::uint32_t offset = 0;
  bool operator==(const ListFrom&) const = default;
};

struct GetHashes {
  ListingId listing{};
  Ranges chunks;
  bool operator==(const GetHashes&) const = default;
};

struct GetData {
  ListingId listing{};
  Ranges chunks;
  std::vector<Basis> bases;
  // The chunks of bases that may not be used. Too many ranges are widened to fit the limit.
  Ranges lacking;                   ///< Of the listed files in `bases`.
  std::optional<ListingId> shared;  ///< The sender's --base, if the receiver holds any of it.
  Ranges shared_lacking;
  bool operator==(const GetData&) const = default;
};

/// A receipt's ranges and message are cut to the limits above.
struct Done {
  ListingId listing{};
  RunId run{};
  Receipt receipt;
  bool operator==(const Done&) const = default;
};

/// An authentic request of another protocol version, of which only the ID can be read.
struct OtherVersion {
  std::uint8_t version = 0;
  bool operator==(const OtherVersion&) const = default;
};

struct Request {
  RequestId id{};                 ///< Random. It names the reply's path and salts its key.
  std::uint32_t patience_ms = 0;  ///< How much silence the receiver takes for a stall.
  std::uint64_t bytes_done = 0;   ///< The receiver's progress, for the sender to show.
  std::uint64_t bytes_total = 0;
  std::variant<Ping, List, ListFrom, GetHashes, GetData, Done, OtherVersion> body;
  Outlook outlook;
  std::string remark;  ///< Why little moves, as the receiver sees it.
  bool operator==(const Request&) const = default;
};

Bytes encode(const Request& request);
/// Throws Malformed.
Request decode_request(ByteView bytes);

/// Says which of two ends that differ must be upgraded.
std::string explain_versions(std::uint8_t of_sender, std::uint8_t of_receiver);

/// Encrypts an encoded request into the text of an X-Piping header.
std::string seal_request(const crypto::Code& code, ByteView encoded);
/// Nothing unless `text` is an authentic, well-formed request.
std::optional<Request> open_request(const crypto::Code& code, std::string_view text);

}  // namespace ptx::wire
