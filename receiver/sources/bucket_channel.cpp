#include "receiver/sources/bucket_channel.hpp"

#include <algorithm>
#include <list>

#include "common/gcs/download.hpp"

namespace ptx::receiver {
namespace {

/// Each object costs a round trip, so reads of a single chunk overlap. A client keeps this many connections open.
constexpr std::size_t kMostShortReads = 3;

}  // namespace

/// Downloads a span, and hands it on chunk by chunk.
class BucketChannel::Read {
 public:
  Read(BucketChannel& channel, const Span& span, Answers& answers)
      : channel_(channel),
        span_(span),
        answers_(answers),
        next_(span.chunks.begin),
        download_(channel.connection_, *channel.places_[span.entry].object, channel.listing_.place_of(next_).offset,
                  end_of(channel.listing_.place_of(span.chunks.end - 1)), [this](ByteView bytes) { take(bytes); }) {}

  [[nodiscard]] bool is_short() const { return span_.chunks.size() == 1; }

  bool finished() {
    try {
      return download_.finished();
    } catch (const gcs::Refusal& refusal) {
      if (refusal.status() == 401) throw;
      const bool gone = refusal.status() == 404 || refusal.status() == 416;
      answers_.unavailable(span_.entry, gone ? "its object was replaced or deleted meanwhile" : refusal.what(), gone);
      return true;
    }
  }

 private:
  static std::uint64_t end_of(const ChunkPlace& place) { return place.offset + place.size; }

  void take(ByteView bytes) {
    Session& session = channel_.connection_.session();
    while (!bytes.empty()) {
      const std::size_t chunk_size = channel_.listing_.place_of(next_).size;
      const ByteView part =
          bytes.first(std::min({bytes.size(), chunk_size - chunk_.size(), session.limiter().slice()}));
      bytes = bytes.subspan(part.size());
      session.limiter().admit(part.size(), channel_.connection_.stop());
      session.meter().count_moved(part.size());
      answers_.arriving(part.size());
      append(chunk_, part);
      if (chunk_.size() < chunk_size) continue;
      answers_.chunk(next_++, chunk_);
      chunk_.clear();
    }
  }

  BucketChannel& channel_;
  Span span_;
  Answers& answers_;
  ChunkIndex next_;
  Bytes chunk_;
  gcs::Download download_;
};

std::vector<BucketChannel::Span> BucketChannel::split_by_entry(const Ranges& chunks) const {
  std::vector<Span> spans;
  for (Range rest : chunks) {
    while (rest.size() != 0) {
      const EntryIndex entry = listing_.place_of(rest.begin).entry;
      const ChunkIndex end = std::min(rest.end, listing_.chunks_of(entry).end);
      spans.push_back({entry, {rest.begin, end}});
      rest.begin = end;
    }
  }
  return spans;
}

void BucketChannel::request_hashes(const Ranges& chunks, Answers& answers) {
  connection_.stop().check();
  for (const auto& [entry, range] : split_by_entry(chunks)) {
    const std::vector<Hash>* hashes = places_[entry].hashes;
    if (hashes == nullptr) continue;
    answers.hashes(range.begin,
                   std::span(*hashes).subspan(range.begin - listing_.chunks_of(entry).begin, range.size()));
  }
}

void BucketChannel::request_data(const Ranges& chunks, std::span<const Basis> /*bases*/, Answers& answers) {
  const std::vector<Span> spans = split_by_entry(chunks);
  std::list<Read> reads;
  const auto has_room = [&] { return reads.empty() || (reads.size() < kMostShortReads && reads.back().is_short()); };
  for (auto next = spans.begin(); next != spans.end() || !reads.empty();) {
    while (next != spans.end() && has_room()) reads.emplace_back(*this, *next++, answers);
    connection_.client().poll();
    reads.remove_if([](Read& read) { return read.finished(); });
  }
}

}  // namespace ptx::receiver
