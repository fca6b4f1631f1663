#include "common/wire/request.hpp"

#include "common/base/binary.hpp"

namespace ptx::wire {
namespace {

constexpr std::string_view kKeyPurpose = "request";

/// In the order of Request::body.
enum class Kind : std::uint8_t { ping, list, list_from, get_hashes, get_data, done };

/// An optional field follows a request's body as its tag and a text.
enum class Tag : std::uint8_t { outlook = 1, remark, extents };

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
}

void read_body(BinaryReader& in, GetData& get) {
  in.fill(get.listing);
  get.chunks = read_ranges(in);
  get.bases.resize(in.number(kMostBases));
  for (Basis& basis : get.bases) {
    basis.entry = in.number32();
    basis.base = in.number32();
  }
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

Bytes encode_field(const ExtentBases& extents) {
  Bytes field;
  BinaryWriter out(field);
  write_ranges(out, widened(extents.lacking));
  if (extents.shared) {
    out.raw(*extents.shared);
    write_ranges(out, widened(extents.shared_lacking));
  }
  return field;
}

ExtentBases read_extent_bases(BinaryReader& in) {
  ExtentBases extents;
  extents.lacking = read_ranges(in, kMostLackingRanges);
  if (in.remaining() == 0) return extents;
  in.fill(extents.shared.emplace());
  extents.shared_lacking = read_ranges(in, kMostLackingRanges);
  return extents;
}

Bytes encode_field(const Outlook& outlook) {
  Bytes field;
  BinaryWriter out(field);
  out.byte(outlook.rechecking ? 1 : 0);
  out.number(outlook.bytes_per_second);
  out.number(outlook.seconds_left);
  return field;
}

void write_optional_fields(BinaryWriter& out, const Request& request) {
  const auto write = [&](Tag tag, std::string_view field) {
    out.byte(static_cast<std::uint8_t>(tag));
    out.text(field);
  };
  if (request.outlook) write(Tag::outlook, text_of(encode_field(*request.outlook)));
  if (!request.remark.empty()) write(Tag::remark, std::string_view(request.remark).substr(0, kMostMessageBytes));
  const auto* data = std::get_if<GetData>(&request.body);
  if (data != nullptr && data->extents) write(Tag::extents, text_of(encode_field(*data->extents)));
}

/// What this release cannot read is left for later ones.
void read_optional_fields(BinaryReader& in, Request& request) {
  auto* data = std::get_if<GetData>(&request.body);
  try {
    while (in.remaining() != 0) {
      const auto tag = static_cast<Tag>(in.byte());
      const std::string_view text = in.text(kMostRequestBytes);
      BinaryReader field(bytes_of(text), "a request");
      if (tag == Tag::outlook) request.outlook = Outlook{field.byte(1) == 1, field.number(), field.number32()};
      if (tag == Tag::remark) request.remark = text.substr(0, kMostMessageBytes);
      if (tag == Tag::extents && data != nullptr) data->extents = read_extent_bases(field);
    }
  } catch (const Malformed&) {
    return;
  }
}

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
  out.byte(static_cast<std::uint8_t>(request.body.index()));
  std::visit([&](const auto& body) { write_body(out, body); }, request.body);
  write_optional_fields(out, request);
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
  read_optional_fields(in, request);
  return request;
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
