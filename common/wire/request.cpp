#include "common/wire/request.hpp"

#include "common/base/binary.hpp"
#include "common/base/text.hpp"

namespace ptx::wire {
namespace {

constexpr std::string_view kKeyPurpose = "request";

/// In the order of Request::body.
enum class Kind : std::uint8_t { ping, list, list_from, get_hashes, get_data, done };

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

Ranges read_ranges(BinaryReader& in, std::size_t most = kMostRanges) {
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

void write_body(BinaryWriter& out, const Ping& ping) {
  out.raw(ping.run);
  out.number(ping.started_ms);
  out.raw(ping.heard);
}

void read_body(BinaryReader& in, Ping& ping) {
  in.fill(ping.run);
  ping.started_ms = in.number();
  in.fill(ping.heard);
}

void write_body(BinaryWriter& out, const List& list) {
  out.raw(list.known);
  out.number(list.wait_ms);
}

void read_body(BinaryReader& in, List& list) {
  in.fill(list.known);
  list.wait_ms = in.number32();
}

void write_body(BinaryWriter& out, const ListFrom& list) {
  out.raw(list.listing);
  out.number(list.offset);
}

void read_body(BinaryReader& in, ListFrom& list) {
  in.fill(list.listing);
  list.offset = in.number32();
}

void write_body(BinaryWriter& out, const GetHashes& get) {
  out.raw(get.listing);
  write_ranges(out, get.chunks);
}

void read_body(BinaryReader& in, GetHashes& get) {
  in.fill(get.listing);
  get.chunks = read_ranges(in);
}

void write_body(BinaryWriter& out, const GetData& get) {
  out.raw(get.listing);
  write_ranges(out, get.chunks);
  const std::size_t count = std::min(get.bases.size(), kMostBases);
  out.number(count);
  for (const Basis& basis : std::span(get.bases).first(count)) {
    out.number(basis.entry);
    out.number(basis.base);
  }
  write_ranges(out, widened(get.lacking));
  out.byte(get.shared ? 1 : 0);
  if (!get.shared) return;
  out.raw(*get.shared);
  write_ranges(out, widened(get.shared_lacking));
}

void read_body(BinaryReader& in, GetData& get) {
  in.fill(get.listing);
  get.chunks = read_ranges(in);
  get.bases.resize(in.number(kMostBases));
  for (Basis& basis : get.bases) {
    basis.entry = in.number32();
    basis.base = in.number32();
  }
  get.lacking = read_ranges(in, kMostLackingRanges);
  if (in.byte(1) == 0) return;
  in.fill(get.shared.emplace());
  get.shared_lacking = read_ranges(in, kMostLackingRanges);
}

void write_body(BinaryWriter& out, const Done& done) {
  const Receipt& receipt = done.receipt;
  out.raw(done.listing);
  out.raw(done.run);
  out.byte(static_cast<std::uint8_t>(receipt.verdict));
  out.text(std::string_view(receipt.message).substr(0, kMostMessageBytes));
  write_ranges(out, receipt.held);
  write_ranges(out, receipt.declined);
  out.number(receipt.tally.files);
  out.number(receipt.tally.bytes);
  out.number(receipt.bytes_reused);
  out.number(receipt.bytes_repaired);
}

void read_body(BinaryReader& in, Done& done) {
  Receipt& receipt = done.receipt;
  in.fill(done.listing);
  in.fill(done.run);
  receipt.verdict = static_cast<Verdict>(in.byte(static_cast<std::uint8_t>(Verdict::looked)));
  receipt.message = in.text(kMostMessageBytes);
  receipt.held = read_ranges(in);
  receipt.declined = read_ranges(in);
  receipt.tally.files = in.number();
  receipt.tally.bytes = in.number();
  receipt.bytes_reused = in.number();
  receipt.bytes_repaired = in.number();
}

void write_body(BinaryWriter& /*out*/, const OtherVersion& /*other*/) {}

}  // namespace

Bytes encode(const Request& request) {
  Bytes bytes;
  BinaryWriter out(bytes);
  const auto* other = std::get_if<OtherVersion>(&request.body);
  out.byte(other == nullptr ? kVersion : other->version);
  out.raw(request.id);
  out.number(request.patience_ms);
  out.number(request.bytes_done);
  out.number(request.bytes_total);
  out.byte(request.outlook.rechecking ? 1 : 0);
  out.number(request.outlook.bytes_per_second);
  out.number(request.outlook.seconds_left);
  out.text(std::string_view(request.remark).substr(0, kMostMessageBytes));
  out.byte(static_cast<std::uint8_t>(request.body.index()));
  std::visit([&](const auto& body) { write_body(out, body); }, request.body);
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
  request.patience_ms = in.number32();
  request.bytes_done = in.number();
  request.bytes_total = in.number();
  request.outlook = {in.byte(1) == 1, in.number(), in.number32()};
  request.remark = in.text(kMostMessageBytes);
  switch (static_cast<Kind>(in.byte(static_cast<std::uint8_t>(Kind::done)))) {
    case Kind::ping:
      read_body(in, request.body.emplace<Ping>());
      break;
    case Kind::list:
      read_body(in, request.body.emplace<List>());
      break;
    case Kind::list_from:
      read_body(in, request.body.emplace<ListFrom>());
      break;
    case Kind::get_hashes:
      read_body(in, request.body.emplace<GetHashes>());
      break;
    case Kind::get_data:
      read_body(in, request.body.emplace<GetData>());
      break;
    case Kind::done:
      read_body(in, request.body.emplace<Done>());
      break;
  }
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
