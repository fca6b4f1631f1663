#include "sender/piping/responder.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "sender/piping/chunk_coder.hpp"

namespace ptx::sender {
namespace {

/// One receiver can finish with the listing it has while another takes a newer one.
constexpr std::size_t kOffersKept = 2;
constexpr Duration kLongestWait = 5min;
constexpr Duration kWatchPoll = 200ms;
constexpr std::string_view kChunkTooLarge =
    "a proxy in front of the relay refuses even one chunk (HTTP 413). Lift its limit, or send with a smaller "
    "--chunk-size";

/// Calls `serve` with each chunk that exists, until it returns false, and names each file that turns out to be
/// unreadable.
template <typename Serve>
void serve_chunks(const Snapshot& snapshot, const Ranges& chunks, Outlet& outlet, Session& session, Serve serve) {
  const Listing& listing = snapshot.listing;
  ChunkIndex chunk = 0;
  for (const Range& range : chunks) {
    for (chunk = std::max(chunk, range.begin); chunk < std::min(range.end, listing.chunk_count());) {
      const EntryIndex entry = listing.place_of(chunk).entry;
      const Range of_file = listing.chunks_of(entry);
      try {
        if (!serve(chunk, entry, chunk - of_file.begin)) return;
        ++chunk;
      } catch (const Unreadable& error) {
        if (error.trouble.disk_may_recover) {
          session.explain(Severity::warning, NoticeCode::source_failing,
                          cat("a file is failing, and will be tried again: ", error.what(),
                              ". If it is on a mounted drive, check the mount"));
        }
        outlet.send(wire::Unavailable{entry, error.trouble.relist, error.trouble.problem});
        chunk = of_file.end;
      }
    }
  }
}

/// The listing that a request is about, if it names one.
std::optional<wire::ListingId> listing_named_by(const wire::Request& request) {
  return std::visit(
      [](const auto& body) -> std::optional<wire::ListingId> {
        if constexpr (requires { body.listing; }) return body.listing;
        return std::nullopt;
      },
      request.body);
}

}  // namespace

std::optional<Result> Responder::result() const {
  const std::lock_guard lock(mutex_);
  return result_;
}

std::shared_ptr<const Offer> Responder::latest_offer(const Stop& stop) {
  const std::shared_ptr<const Snapshot> snapshot = source_.latest(stop);
  const std::lock_guard lock(mutex_);
  if (offers_.empty() || offers_.front()->snapshot != snapshot) {
    if (offers_.size() == kOffersKept) offers_.pop_back();
    offers_.push_front(std::make_shared<const Offer>(snapshot, snapshot->listing.encode()));
  }
  return offers_.front();
}

std::shared_ptr<const Offer> Responder::find_offer(const wire::ListingId& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(offers_.begin(), offers_.end(), [&](const auto& offer) { return offer->id == id; });
  return found == offers_.end() ? nullptr : *found;
}

void Responder::hear(const wire::Request& request) {
  if (const auto* other = std::get_if<wire::OtherVersion>(&request.body)) {
    session_.notice_once(Severity::warning, NoticeCode::other_version,
                         wire::explain_versions(wire::kVersion, other->version) + "; still waiting");
    return;
  }
  if (!request.remark.empty())
    session_.notice_once(Severity::note, NoticeCode::peer_remark, "the receiver says: " + printable(request.remark));
  if (std::holds_alternative<wire::List>(request.body)) session_.meter().follow_anew();
  const std::optional<wire::ListingId> id = listing_named_by(request);
  const std::shared_ptr<const Offer> offer = id ? find_offer(*id) : nullptr;
  if (!offer) return;
  if (request.bytes_total != 0) session_.meter().follow(request.bytes_done, request.bytes_total, request.outlook);
  const auto* done = std::get_if<wire::Done>(&request.body);
  if (done == nullptr || done->run != offer->snapshot->listing.header().run) return;
  // One at a time, so that a Done that comes twice is never taken while the first is being refused.
  const std::lock_guard judging(receipt_mutex_);
  if (find_offer(*id) != offer) return;
  const Snapshot& snapshot = *offer->snapshot;
  if (!take_receipt(snapshot, done->receipt) || result()) return;
  source_.disowns(snapshot, done->receipt, session_.stop()) ? withdraw(*id) : conclude(snapshot, done->receipt);
}

/// The receiver is then told that its listing is stale, and lists again.
void Responder::withdraw(const wire::ListingId& id) {
  session_.notice(Severity::detail, NoticeCode::new_round,
                  "some of what arrived was still being written, so there is another round");
  const std::lock_guard lock(mutex_);
  std::erase_if(offers_, [&](const auto& offer) { return offer->id == id; });
}

void Responder::answer(const wire::Request& request, Outlet& outlet, const Stop& stop) {
  if (const auto* body = std::get_if<wire::List>(&request.body)) return list(*body, outlet, stop);
  const std::optional<wire::ListingId> id = listing_named_by(request);
  if (!id) return outlet.send(wire::VersionNotice{});
  const std::shared_ptr<const Offer>& base = base_maps_.shared();
  const bool is_about_base = base && base->id == *id && std::holds_alternative<wire::GetHashes>(request.body);
  const std::shared_ptr<const Offer> offer = is_about_base ? base : find_offer(*id);
  if (!offer) return outlet.send(wire::Stale{});

  if (const auto* rest = std::get_if<wire::ListFrom>(&request.body)) {
    send_listing(*offer, rest->offset, outlet);
  } else if (const auto* hashes = std::get_if<wire::GetHashes>(&request.body)) {
    send_hashes(*offer->snapshot, hashes->chunks, outlet, stop);
  } else if (const auto* data = std::get_if<wire::GetData>(&request.body)) {
    send_data(*offer, *data, outlet, stop);
  }
}

void Responder::list(const wire::List& request, Outlet& outlet, const Stop& stop) {
  Clock& clock = session_.clock();
  const Instant until = clock.now() + std::min<Duration>(std::chrono::milliseconds(request.wait_ms), kLongestWait);
  const std::int64_t asked_at = file_time_now();
  if (request.known == wire::ListingId{}) source_.look_for_more();
  std::shared_ptr<const Offer> offer = latest_offer(stop);
  while (offer->id == request.known && offer->snapshot->listing.header().phase == WatchPhase::watching &&
         clock.now() < until && outlet.has_room_for(0)) {
    clock.sleep(kWatchPoll, stop);
    offer = latest_offer(stop);
  }
  outlet.send(wire::ListingHead{offer->id, static_cast<std::uint32_t>(offer->encoded.size()), asked_at});
  if (offer->id != request.known) send_listing(*offer, 0, outlet);
}

void Responder::send_listing(const Offer& offer, std::size_t offset, Outlet& outlet) const {
  if (const auto& base = base_maps_.shared()) outlet.send(wire::BaseListing{base->encoded});
  codec::Encoder encoder;
  for (; offset < offer.encoded.size(); offset += wire::kListingPieceBytes) {
    const std::size_t size = std::min(wire::kListingPieceBytes, offer.encoded.size() - offset);
    if (!outlet.has_room_for(size)) return;
    const ByteView piece = ByteView(offer.encoded).subspan(offset, size);
    outlet.send(wire::ListingPiece{static_cast<std::uint32_t>(offset), encoder.encode(piece)});
  }
}

void Responder::send_hashes(const Snapshot& snapshot, const Ranges& chunks, Outlet& outlet, const Stop& stop) {
  // Hashes leave in batches, but a slow disk must not keep the first ones from a receiver that waits for them.
  constexpr Duration kLongestBatch = 20ms;
  Clock& clock = session_.clock();
  ChunkReader reader(clock, stop, snapshot.listing.chunk_size());
  std::vector<Hash> batch;
  ChunkIndex first = 0;
  Instant sent_at = clock.now();
  const auto send_batch = [&] {
    if (!batch.empty()) outlet.send(wire::Hashes{first, batch});
    batch.clear();
    sent_at = clock.now();
    session_.meter().note_progress();
  };
  serve_chunks(snapshot, chunks, outlet, session_,
               [&](ChunkIndex chunk, EntryIndex entry, std::uint32_t chunk_of_file) {
                 if (chunk != first + batch.size()) send_batch();
                 if (!outlet.has_room_for((batch.size() + 1) * sizeof(Hash))) return false;
                 if (batch.empty()) first = chunk;
                 batch.push_back(reader.hash(snapshot.files[entry], chunk_of_file));
                 if (batch.size() == wire::kMostHashesInFrame || clock.now() - sent_at > kLongestBatch) send_batch();
                 return true;
               });
  send_batch();
}

void Responder::send_data(const Offer& offer, const wire::GetData& request, Outlet& outlet, const Stop& stop) {
  const Snapshot& snapshot = *offer.snapshot;
  Clock& clock = session_.clock();
  ChunkReader reader(clock, stop, snapshot.listing.chunk_size());
  ChunkCoder coder(offer, request, base_maps_, clock, stop);
  std::optional<EntryIndex> current;
  serve_chunks(snapshot, request.chunks, outlet, session_,
               [&](ChunkIndex chunk, EntryIndex entry, std::uint32_t chunk_of_file) {
                 if (!outlet.has_room_for(snapshot.listing.place_of(chunk).size)) {
                   if (!current)
                     session_.explain(Severity::warning, NoticeCode::proxy_limit, std::string(kChunkTooLarge));
                   return false;
                 }
                 if (current != entry) {
                   current = entry;
                   source_.will_send(snapshot, entry);
                   session_.meter().set_file(snapshot.listing[entry].path);
                 }
                 const ByteView bytes = reader.read(snapshot.files[entry], chunk_of_file);
                 const Instant began = clock.now();
                 const bool codes = governor_.admit();
                 const auto encoded = codes ? coder.encode(chunk, bytes) : codec::Encoded{codec::Coding::raw, bytes};
                 const Instant coded = clock.now();
                 outlet.send(wire::Chunk{chunk, encoded});
                 const Instant sent = clock.now();
                 governor_.record(sent, {bytes.size(), encoded.bytes.size(), codes, coded - began, sent - coded});
                 session_.meter().count_carried(bytes.size());
                 return true;
               });
}

bool Responder::take_receipt(const Snapshot& snapshot, const Receipt& receipt) {
  if (receipt.verdict == Verdict::looked) {
    session_.notice(Severity::note, NoticeCode::receiver_looked,
                    "a receiver compared its copy and fetched nothing; still waiting");
    return false;
  }
  if (!receipt.message.empty()) {
    session_.notice_once(Severity::warning, NoticeCode::receiver_blocked,
                         cat("the receiver reports: ", printable(receipt.message),
                             ". This sender keeps waiting, and the code still works"));
  }
  if (receipt.verdict == Verdict::failed) return false;
  source_.acknowledge(snapshot, receipt);
  return receipt.verdict == Verdict::complete && snapshot.listing.header().phase != WatchPhase::watching;
}

void Responder::conclude(const Snapshot& snapshot, const Receipt& receipt) {
  const Listing& listing = snapshot.listing;
  Result result{.files = receipt.tally.files,
                .bytes = receipt.tally.bytes,
                .bytes_moved = session_.meter().moved(),
                .bytes_reused = receipt.bytes_reused,
                .bytes_repaired = receipt.bytes_repaired,
                .problems = snapshot.problems(receipt)};
  {
    const std::lock_guard lock(mutex_);
    result_ = result;
  }
  // A watch reports its files round by round.
  if (listing.header().phase != WatchPhase::single) return;
  for_each_index(receipt.held, [&](EntryIndex entry) {
    if (entry < listing.size() && !listing[entry].is_folder())
      session_.report({listing[entry].path, listing[entry].size});
  });
  for (const FileReport& problem : result.problems) session_.report(problem);
}

}  // namespace ptx::sender
