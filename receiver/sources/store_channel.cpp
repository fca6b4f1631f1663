#include "receiver/sources/store_channel.hpp"

#include <algorithm>
#include <list>
#include <utility>

#include "common/base/text.hpp"

namespace ptx::receiver {

void SharedReads::pass_on(const store::Refusal& refusal, EntryIndex entry, Answers& answers) {
  if (refusal.cause() == store::Refusal::Cause::signed_out) throw store::Refusal(refusal);
  const bool gone = refusal.cause() == store::Refusal::Cause::gone;
  if (gone) note_gone(entry);
  answers.unavailable(entry,
                      gone ? Problem{Reason::object_changed, "its object was replaced or deleted meanwhile"}
                           : Problem{Reason::unreadable, refusal.what()},
                      gone);
}

void SharedReads::note_gone(EntryIndex entry) {
  const std::lock_guard lock(mutex_);
  gone_.push_back(entry);
}

std::vector<EntryIndex> SharedReads::take_gone() {
  const std::lock_guard lock(mutex_);
  return std::exchange(gone_, {});
}

std::shared_ptr<const store::ChunkTable> SharedReads::table_of(const Catalog::Storage& place, const Stop& stop) {
  if (place.file->content->table) return place.file->content->table;
  std::unique_lock lock(mutex_);
  if (const auto found = fetched_.find(place.file); found != fetched_.end()) return found->second;
  lock.unlock();
  const auto table = store::fetch_table(store_, *place.root, *place.file, stop);
  lock.lock();
  return fetched_[place.file] = table;
}

void SharedReads::clear() {
  const std::lock_guard lock(mutex_);
  fetched_.clear();
}

/// Takes the stored bytes of a span, and hands them on chunk by chunk.
class StoreChannel::Assembler {
 public:
  /// `sealed` is the table of a sealed file, and null for any other.
  Assembler(StoreChannel& channel, const Span& span, std::shared_ptr<const store::ChunkTable> sealed, Answers& answers)
      : channel_(channel), span_(span), sealed_(std::move(sealed)), answers_(answers), next_(span.chunks.begin) {}

  store::Read read() {
    return {place().object, end_before(span_.chunks.begin), end_before(span_.chunks.end),
            [this](ByteView bytes) { take(bytes); },
            [this](const store::Refusal& refusal) { channel_.reads_.pass_on(refusal, span_.entry, answers_); }};
  }

 private:
  [[nodiscard]] const Catalog::Storage& place() const { return channel_.places_[span_.entry]; }
  [[nodiscard]] std::uint32_t index_in_file(ChunkIndex chunk) const {
    return chunk - channel_.listing_.chunks_of(span_.entry).begin;
  }

  /// The offset in the object where the chunks before this one end.
  [[nodiscard]] std::uint64_t end_before(ChunkIndex chunk) const {
    const std::uint64_t index = index_in_file(chunk);
    if (sealed_) return index == 0 ? 0 : sealed_->frame_ends[index - 1];
    return std::min(index * channel_.listing_.chunk_size(), channel_.listing_[span_.entry].size);
  }

  void take(ByteView bytes) {
    Session& session = channel_.store_.session();
    while (!bytes.empty()) {
      const std::size_t size = end_before(next_ + 1) - end_before(next_);
      const ByteView part = bytes.first(std::min({bytes.size(), size - stored_.size(), session.limiter().slice()}));
      bytes = bytes.subspan(part.size());
      session.limiter().admit(part.size(), channel_.stop_);
      session.meter().count_moved(part.size());
      answers_.arriving(part.size());
      append(stored_, part);
      if (stored_.size() < size) continue;
      answers_.chunk(next_, sealed_ ? open_frame() : stored_);
      stored_.clear();
      if (++next_ != span_.chunks.end) continue;
      stored_ = Bytes();  // One request may span thousands of files.
      frames_.reset();
    }
  }

  /// Empty if it is not authentic.
  ByteView open_frame() {
    if (!frames_) frames_.emplace(*place().root->seal, place().file->content->id);
    const std::optional<codec::Encoded> encoded = frames_->open(index_in_file(next_), stored_);
    Bytes& chunk = channel_.decoded_;
    chunk.resize(channel_.listing_.place_of(next_).size);
    return encoded && channel_.decoder_.decode(*encoded, {}, chunk) ? chunk : ByteView();
  }

  StoreChannel& channel_;
  Span span_;
  std::shared_ptr<const store::ChunkTable> sealed_;
  Answers& answers_;
  ChunkIndex next_;
  Bytes stored_;
  std::optional<store::Frames> frames_;
};

std::vector<StoreChannel::Span> StoreChannel::split_by_entry(const Ranges& chunks) const {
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

std::shared_ptr<const store::ChunkTable> StoreChannel::table_of(EntryIndex entry, Answers& answers) {
  if (!places_[entry].file->has_chunks_of(listing_.chunk_size())) {
    answers.unavailable(
        entry, {Reason::other, "one transfer cannot take so much, or such a mix of uploads; receive a smaller folder"},
        false);
    return nullptr;
  }
  try {
    return reads_.table_of(places_[entry], stop_);
  } catch (const store::Refusal& refusal) {
    reads_.pass_on(refusal, entry, answers);
  } catch (const Malformed& error) {
    // A new version of the file takes the old one's table away.
    reads_.note_gone(entry);
    answers.unavailable(entry,
                        {Reason::damaged,
                         cat("the object with its chunk hashes is unusable (", error.what(), "); send the file again")},
                        true);
  }
  return nullptr;
}

void StoreChannel::request_hashes(const Ranges& chunks, Answers& answers) {
  stop_.check();
  for (const auto& [entry, range] : split_by_entry(chunks)) {
    const auto table = places_[entry].file != nullptr ? table_of(entry, answers) : nullptr;
    if (table)
      answers.hashes(range.begin,
                     std::span(table->hashes).subspan(range.begin - listing_.chunks_of(entry).begin, range.size()));
  }
}

void StoreChannel::request_data(const Ranges& chunks, std::span<const Basis> /*bases*/, Answers& answers) {
  std::list<Assembler> assemblers;
  std::vector<store::Read> reads;
  for (const Span& span : split_by_entry(chunks)) {
    const Catalog::Storage& place = places_[span.entry];
    const bool is_sealed = place.file != nullptr && place.root->seal;
    const auto table = is_sealed ? table_of(span.entry, answers) : nullptr;
    if (table || !is_sealed) reads.push_back(assemblers.emplace_back(*this, span, table, answers).read());
  }
  store_.read(reads, stop_);
}

}  // namespace ptx::receiver
