#include "receiver/sources/sender_source.hpp"

#include <algorithm>
#include <utility>

#include "common/base/binary.hpp"
#include "common/base/text.hpp"
#include "common/wire/reply.hpp"

namespace ptx::receiver {
namespace {

constexpr std::uint32_t kAwaitChangeMs = 60'000;

[[noreturn]] void refuse_listing() {
  throw Malformed("refused a list of files that is not what the sender announced. Check that it runs a released ptx");
}

}  // namespace

class SenderSource::SenderChannel final : public Channel {
 public:
  SenderChannel(SenderSource& source, const Stop& stop)
      : source_(source), listing_(*source.listing_), stop_(stop), line_(source.transport_.open(stop)) {}

  void request_hashes(const Ranges& chunks, Answers& answers) override {
    source_.ask(*line_, stop_, wire::GetHashes{source_.listing_id_, chunks}, passing_to(answers));
  }

  void request_data(const Ranges& chunks, std::span<const Basis> bases, Answers& answers) override {
    wire::GetData request{source_.listing_id_, chunks, {bases.begin(), bases.end()}};
    if (std::optional<SharedBase>& shared = source_.base_; shared && !shared->copies().empty()) {
      request.shared = shared->id();
      request.shared_lacking = shared->lacking([&](const Ranges& unproven, const FrameHandler& take) {
        source_.ask(*line_, stop_, wire::GetHashes{shared->id(), unproven}, take);
      });
    }
    if (!bases.empty()) request.lacking = answers.lacking_of_bases();
    source_.ask(*line_, stop_, std::move(request), passing_to(answers), &answers);
  }

 private:
  FrameHandler passing_to(Answers& answers) {
    return [this, &answers](const wire::Frame& frame) {
      if (const auto* chunk = std::get_if<wire::Chunk>(&frame)) {
        if (chunk->index < listing_.chunk_count()) take_chunk(*chunk, answers);
      } else if (const auto* run = std::get_if<wire::Hashes>(&frame)) {
        answers.hashes(run->first, run->hashes);
      } else if (const auto* lack = std::get_if<wire::Unavailable>(&frame)) {
        answers.unavailable(lack->entry, lack->problem, lack->relist);
      }
    };
  }

  void take_chunk(const wire::Chunk& chunk, Answers& answers) {
    if (chunk.encoded.coding == codec::Coding::raw) return answers.chunk(chunk.index, chunk.encoded.bytes);
    const std::size_t size = listing_.place_of(chunk.index).size;
    decoded_.resize(std::max(decoded_.size(), size));
    const MutableByteView bytes(decoded_.data(), size);
    if (chunk.encoded.coding == codec::Coding::extents) return take_extents(chunk, bytes, answers);
    answers.chunk(chunk.index, decoder_.decode(chunk.encoded, {}, bytes) ? bytes : ByteView());
  }

  void take_extents(const wire::Chunk& chunk, MutableByteView bytes, Answers& answers) {
    std::optional<ChunkIndex> lacking;
    const auto find = [&](const wire::BaseChunk& base) {
      if (!base.is_shared) return answers.base_chunk(chunk.index, base.index, base.hash);
      if (!source_.base_) return ByteView();
      const ByteView found = shared_reader_.read(*source_.base_, base);
      if (found.empty()) lacking = base.index;
      return found;
    };
    const bool decoded = extent_decoder_.decode(chunk.encoded.bytes, find, decoder_, bytes);
    // That is no damage. The chunk is asked for again, without that part of the base.
    if (lacking) return source_.base_->report_lacking(*lacking);
    answers.chunk(chunk.index, decoded ? bytes : ByteView());
  }

  SenderSource& source_;
  const Listing& listing_;
  const Stop& stop_;
  std::unique_ptr<Transport::Line> line_;
  codec::Decoder decoder_;
  wire::ExtentDecoder extent_decoder_;
  SharedBase::Reader shared_reader_;
  Bytes decoded_;
};

wire::Request SenderSource::make_request(decltype(wire::Request::body) body) {
  const auto [done, total, outlook] = session_.meter().standing();
  const auto patience = std::chrono::ceil<std::chrono::milliseconds>(session_.patience().usual());
  if (outlook.bytes_per_second != 0) has_told_rate_ = true;
  return {.id = crypto::random<wire::RequestId>(),
          .patience_ms = static_cast<std::uint32_t>(std::min<std::int64_t>(patience.count(), UINT32_MAX)),
          .bytes_done = done,
          .bytes_total = total,
          .body = std::move(body),
          .outlook = outlook,
          .remark = session_.explanation()};
}

bool SenderSource::ask(Transport::Line& line, const Stop& stop, decltype(wire::Request::body) body,
                       const FrameHandler& take, Answers* payload) {
  Meter& meter = session_.meter();
  const bool for_payload = payload != nullptr;
  // An idle watch has nothing but keep-alives to show that all is well.
  const bool idling = std::holds_alternative<wire::List>(body) && std::get<wire::List>(body).wait_ms != 0;
  const wire::Request request = make_request(std::move(body));
  wire::ReplyReader reader(code_, request.id, listing_ ? listing_->chunk_size() : 0);

  const FrameHandler vet = [&](const wire::Frame& frame) {
    if (std::holds_alternative<wire::Stale>(frame)) throw StaleListing();
    if (const auto* refusal = std::get_if<wire::VersionNotice>(&frame)) {
      throw Error(ErrorKind::remote, wire::explain_versions(refusal->version, wire::kVersion),
                  ErrorCode::other_version);
    }
    if (const auto* remark = std::get_if<wire::Remark>(&frame)) {
      session_.notice_once(Severity::note, NoticeCode::peer_remark, cat("the sender says: ", printable(remark->text)));
    }
    take(frame);
  };
  line.exchange(request.id, wire::seal_request(code_, wire::encode(request)), [&](ByteView bytes) {
    const std::uint64_t damaged_before = reader.damaged_bytes();
    if (for_payload) {
      meter.count_moved(bytes.size());
      payload->arriving(bytes.size());
      session_.limiter().admit(bytes.size(), stop);
    } else {
      meter.clear_hold_up();
    }
    reader.feed(bytes, vet);
    if (idling && reader.damaged_bytes() == 0) meter.note_progress();
    if (for_payload && reader.damaged_bytes() != damaged_before) {
      meter.count_repaired(reader.damaged_bytes() - damaged_before);
    }
    return reader.ended();
  });
  if (!reader.ended()) throw Error(ErrorKind::link, "a reply was cut short");
  return reader.damaged_bytes() == 0;
}

std::shared_ptr<const Listing> SenderSource::list(bool await_change) {
  codec::Decoder decoder;
  const FrameHandler take = [&](const wire::Frame& frame) { take_listing_frame(frame, decoder); };
  if (incoming_) {
    try {
      ask(*line_, session_.stop(), wire::ListFrom{incoming_->id, static_cast<std::uint32_t>(incoming_bytes_.size())},
          take);
    } catch (const StaleListing&) {
      incoming_.reset();
    }
  }
  if (!incoming_) ask(*line_, session_.stop(), wire::List{listing_id_, await_change ? kAwaitChangeMs : 0}, take);
  if (!incoming_) wire::reject_damaged_reply();
  if (listing_ && incoming_->id == listing_id_) {
    incoming_.reset();
    return listing_;
  }
  if (incoming_bytes_.size() < incoming_->size) wire::reject_damaged_reply();

  const Bytes encoded = std::exchange(incoming_bytes_, {});
  listing_id_ = std::exchange(incoming_, std::nullopt)->id;
  listing_.reset();
  if (hash_of(encoded) != listing_id_) refuse_listing();
  listing_ = std::make_shared<const Listing>(Listing::decode(encoded));
  return listing_;
}

void SenderSource::take_listing_frame(const wire::Frame& frame, codec::Decoder& decoder) {
  if (const auto* head = std::get_if<wire::ListingHead>(&frame)) {
    incoming_bytes_.clear();
    incoming_ = *head;
    if (head->id != listing_id_) offered_base_.clear();
    listed_at_ns_ = head->time_ns;
  } else if (const auto* base = std::get_if<wire::BaseListing>(&frame)) {
    offered_base_.assign(base->encoded.begin(), base->encoded.end());
  } else if (const auto* piece = std::get_if<wire::ListingPiece>(&frame)) {
    if (!incoming_ || piece->offset != incoming_bytes_.size()) wire::reject_damaged_reply();
    const std::size_t size = std::min<std::size_t>(wire::kListingPieceBytes, incoming_->size - piece->offset);
    incoming_bytes_.resize(piece->offset + size);
    if (size == 0 || !decoder.decode(piece->encoded, {}, MutableByteView(incoming_bytes_).last(size))) refuse_listing();
    if (incoming_bytes_.size() < incoming_->size) session_.meter().note_progress();
  }
}

std::unique_ptr<Channel> SenderSource::open_channel(const Stop& stop) {
  return std::make_unique<SenderChannel>(*this, stop);
}

void SenderSource::report_progress(const Stop& stop) {
  if (has_told_rate_.exchange(false) || session_.meter().standing().outlook.bytes_per_second == 0) return;
  try {
    ask(*transport_.open(stop), stop, wire::GetData{listing_id_}, [](const auto&) {});
  } catch (const Error& error) {
    session_.notice(Severity::detail, NoticeCode::diagnostic, cat("could not report progress: ", error.what()));
  }
  has_told_rate_ = false;
}

std::vector<std::size_t> SenderSource::find_base(std::span<const fs::FoundFile> local) {
  if (base_ && base_->id() != hash_of(offered_base_)) base_.reset();
  if (!base_ && !offered_base_.empty()) base_.emplace(offered_base_, local, session_);
  return base_ ? base_->copies() : std::vector<std::size_t>();
}

void SenderSource::confirm(const Receipt& receipt) {
  if (!listing_) return;
  // The frame that was lost may have been a Stale.
  if (!ask(*line_, session_.stop(), wire::Done{listing_id_, listing_->header().run, receipt}, [](const auto&) {})) {
    wire::reject_damaged_reply();
  }
}

}  // namespace ptx::receiver
