#include "common/wire/request.hpp"

#include "common/base/binary.hpp"
#include "common/base/text.hpp"

namespace ptx::wire {
namespace {

constexpr std::string_view kKeyPurpose = "request";

using Body = decltype(Request::body);

void write_ranges(BinaryWriter& out, const Ranges& ranges) {
  const std::size_t count = std::min(ranges.size(), kMostRanges);
  out.number(count);
  std::uint32_t end = 0;
  for (const Range& range : std::span(ranges).first(count)) {
    out.number(range.begin - end);
    out.number(range.size());
    end = range.end;
  }
}

Ranges read_ranges(BinaryReader& in, std::size_t most) {
  Ranges ranges(in.number(most));
  std::uint32_t end = 0;
  for (Range& range : ranges) {
    range.begin = end + static_cast<std::uint32_t>(in.number(kMostChunks - end));
    range.end = range.begin + static_cast<std::uint32_t>(in.number(kMostChunks - range.begin));
    if (range.size() == 0) in.reject("a range is empty");
    end = range.end;
  }
  return ranges;
}

/// Fills the narrowest gaps until few enough ranges are left.
Ranges widened(Ranges ranges) {
  for (std::uint32_t gap = 1; ranges.size() > kMostLackingRanges; gap *= 2) {
    Ranges joined;
    for (const Range& range : ranges) {
      if (joined.empty() || range.begin - joined.back().end > gap) joined.push_back(range);
      joined.back().end = range.end;
    }
    ranges = std::move(joined);
  }
  return ranges;
}

/// Ranges that may be widened to fit, but never cut.
struct Lacking {
  Ranges& ranges;
};

// One field, written or read.

void carry(BinaryWriter& out, const Hash& id) { out.raw(id); }
void carry(BinaryReader& in, Hash& id) { in.fill(id); }
void carry(BinaryWriter& out, std::unsigned_integral auto number) { out.number(number); }
void carry(BinaryReader& in, std::uint64_t& number) { number = in.number(); }
void carry(BinaryReader& in, std::uint32_t& number) { number = in.number32(); }
void carry(BinaryReader& in, bool& flag) { flag = in.byte(1) == 1; }
void carry(BinaryWriter& out, Verdict verdict) { out.byte(static_cast<std::uint8_t>(verdict)); }
void carry(BinaryReader& in, Verdict& verdict) {
  verdict = Verdict{in.byte(static_cast<std::uint8_t>(Verdict::looked))};
}
void carry(BinaryWriter& out, std::string_view message) { out.text(message.substr(0, kMostMessageBytes)); }
void carry(BinaryReader& in, std::string& message) { message = in.text(kMostMessageBytes); }
void carry(BinaryWriter& out, const Ranges& ranges) { write_ranges(out, ranges); }
void carry(BinaryReader& in, Ranges& ranges) { ranges = read_ranges(in, kMostRanges); }
void carry(BinaryWriter& out, Lacking lacking) { write_ranges(out, widened(lacking.ranges)); }
void carry(BinaryReader& in, Lacking lacking) { lacking.ranges = read_ranges(in, kMostLackingRanges); }

void carry_count(BinaryWriter& out, std::vector<Basis>& bases) {
  bases.resize(std::min(bases.size(), kMostBases));
  out.number(bases.size());
}
void carry_count(BinaryReader& in, std::vector<Basis>& bases) { bases.resize(in.number(kMostBases)); }

void carry_all(auto& wire, auto&&... fields) { (carry(wire, fields), ...); }

// Each layout is given once, for both directions.

void carry_body(auto& wire, Ping& ping) { carry_all(wire, ping.run, ping.started_ms, ping.heard); }
void carry_body(auto& wire, List& list) { carry_all(wire, list.known, list.wait_ms); }
void carry_body(auto& wire, ListFrom& list) { carry_all(wire, list.listing, list.offset); }
void carry_body(auto& wire, GetHashes& get) { carry_all(wire, get.listing, get.chunks); }
void carry_body(auto& /*wire*/, OtherVersion& /*other*/) {}

void carry_body(auto& wire, GetData& get) {
  carry_all(wire, get.listing, get.chunks);
  carry_count(wire, get.bases);
  for (Basis& basis : get.bases) carry_all(wire, basis.entry, basis.base);
  bool has_shared = get.shared.has_value();
  carry_all(wire, Lacking{get.lacking}, has_shared);
  if (has_shared) carry_all(wire, get.shared ? *get.shared : get.shared.emplace(), Lacking{get.shared_lacking});
}

void carry_body(auto& wire, Done& done) {
  Receipt& receipt = done.receipt;
  carry_all(wire, done.listing, done.run, receipt.verdict, receipt.message, receipt.held, receipt.declined,
            receipt.tally.files, receipt.tally.bytes, receipt.bytes_reused, receipt.bytes_repaired);
}

void carry_kind(BinaryWriter& out, Body& body) { out.number(body.index()); }
void carry_kind(BinaryReader& in, Body& body) {
  const std::array<Body, 6> kinds{Ping(), List(), ListFrom(), GetHashes(), GetData(), Done()};  // As Body has them.
  body = kinds[in.byte(kinds.size() - 1)];
}

/// What follows the version and the ID.
void carry_request(auto& wire, Request& request) {
  carry_all(wire, request.patience_ms, request.bytes_done, request.bytes_total, request.outlook.rechecking,
            request.outlook.bytes_per_second, request.outlook.seconds_left, request.remark);
  carry_kind(wire, request.body);
  std::visit([&](auto& body) { carry_body(wire, body); }, request.body);
}

}  // namespace

Bytes encode(const Request& request) {
  Bytes bytes;
  BinaryWriter out(bytes);
  const auto* other = std::get_if<OtherVersion>(&request.body);
  out.byte(other == nullptr ? kVersion : other->version);
  out.raw(request.id);
  Request fitted = request;
  carry_request(out, fitted);
  return bytes;
}

Request decode_request(ByteView bytes) {
  BinaryReader in(bytes, "a request");
  Request request;
  const std::uint8_t version = in.byte();
  in.fill(request.id);
  if (version != kVersion) {
    request.body = OtherVersion{version};
    return request;
  }
  carry_request(in, request);
  if (in.remaining() != 0) in.reject("bytes follow its end");
  return request;
}

std::string explain_versions(std::uint8_t of_sender, std::uint8_t of_receiver) {
  return cat("the sender speaks protocol version ", of_sender, " and the receiver protocol version ", of_receiver,
             ". Upgrade ptx on the ", of_sender < of_receiver ? "sending" : "receiving", " machine");
}

std::string seal_request(const crypto::Code& code, ByteView encoded) {
  const auto nonce = crypto::random<crypto::Nonce>();
  Bytes sealed(nonce.begin(), nonce.end());
  sealed.resize(nonce.size() + encoded.size() + crypto::kTagBytes);
  crypto::Cipher(code.derive(kKeyPurpose)).seal(nonce, encoded, {}, MutableByteView(sealed).subspan(nonce.size()));
  return crypto::to_base64(sealed);
}

std::optional<Request> open_request(const crypto::Code& code, std::string_view text) {
  crypto::Nonce nonce;
  std::optional<Bytes> sealed = text.size() <= kMostRequestBytes ? crypto::from_base64(text) : std::nullopt;
  if (!sealed || sealed->size() < nonce.size()) return std::nullopt;
  std::copy_n(sealed->begin(), nonce.size(), nonce.begin());
  const std::optional<ByteView> encoded =
      crypto::Cipher(code.derive(kKeyPurpose)).open(nonce, MutableByteView(*sealed).subspan(nonce.size()));
  if (!encoded) return std::nullopt;
  try {
    return decode_request(*encoded);
  } catch (const Malformed&) {
    return std::nullopt;
  }
}

}  // namespace ptx::wire
