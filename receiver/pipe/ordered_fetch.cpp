#include "receiver/pipe/ordered_fetch.hpp"

#include <algorithm>

#include "common/base/retry.hpp"
#include "common/base/text.hpp"
#include "receiver/plan/pacer.hpp"

namespace ptx::receiver {
namespace {

constexpr std::uint64_t kWindowBytes = 64 * kMiB;
constexpr unsigned kMostFailures = 8;

}  // namespace

/// One connection to the source. Its calls return once they have all that they were asked for.
class OrderedFetch::Lane final : public Answers {
 public:
  explicit Lane(OrderedFetch& fetch) : fetch_(fetch), retrier_(fetch.session_, fetch.threads_.stop()) {}

  /// Only one lane at a time may call this.
  void hash_until(ChunkIndex end) {
    hashes_end_ = end;
    while (fetch_.hashed_end_ < end) {
      attempt([&](Channel& channel) { channel.request_hashes({{fetch_.hashed_end_, end}}, *this); });
    }
  }

  void fetch(Range chunks) {
    for_each_index({chunks}, [&](ChunkIndex chunk) { failures_of_missing_.emplace(chunk, 0); });
    while (!failures_of_missing_.empty()) {
      constexpr std::size_t kMostRanges = 128;
      Ranges missing;
      for (const auto& [chunk, failures] : failures_of_missing_) {
        if (missing.size() < kMostRanges) extend(missing, chunk);
      }
      attempt([&](Channel& channel) { channel.request_data(missing, {}, *this); });
    }
  }

  void hashes(ChunkIndex first, std::span<const Hash> hashes) override {
    const std::lock_guard lock(fetch_.mutex_);
    for (const Hash& hash : hashes) {
      if (first++ != fetch_.hashed_end_ || fetch_.hashed_end_ >= hashes_end_) continue;
      fetch_.hashes_.push_back(hash);
      ++fetch_.hashed_end_;
      useful_ = true;
    }
    if (useful_) fetch_.session_.meter().note_progress();
    fetch_.changed_.notify_all();
  }

  void chunk(ChunkIndex chunk, ByteView bytes) override {
    const auto missing = failures_of_missing_.find(chunk);
    if (missing == failures_of_missing_.end()) return;
    const std::uint32_t size = fetch_.listing_.place_of(chunk).size;
    const Hash hash = hash_of(bytes);
    Bytes copy(bytes.begin(), bytes.end());
    const std::lock_guard lock(fetch_.mutex_);
    if (bytes.size() != size || (fetch_.has_hashes_ && hash != fetch_.hashes_[chunk - fetch_.chunks_.begin])) {
      fetch_.session_.meter().count_repaired(size);
      if (++missing->second == kMostFailures) throw Undeliverable(kFailsItsChecksum, false);
      return;
    }
    fetch_.arrived_.emplace(chunk, std::move(copy));
    fetch_.changed_.notify_all();
    fetch_.session_.meter().count_carried(size);
    failures_of_missing_.erase(missing);
    useful_ = true;
  }

  void unavailable(EntryIndex entry, const Problem& problem, bool relist) override {
    if (entry == fetch_.entry_) throw Undeliverable(problem, relist);
  }

 private:
  void attempt(const std::function<void(Channel&)>& request) {
    useful_ = false;
    const bool succeeded = retrier_.attempt([&] {
      if (!channel_) channel_ = fetch_.source_.open_channel(fetch_.threads_.stop());
      request(*channel_);
      if (!useful_) throw Error(ErrorKind::link, "a reply held nothing of use");
    });
    if (useful_) retrier_.progressed();
    if (!succeeded) retrier_.pause();
  }

  OrderedFetch& fetch_;
  Retrier retrier_;
  std::unique_ptr<Channel> channel_;
  ChunkIndex hashes_end_ = 0;
  std::map<ChunkIndex, unsigned> failures_of_missing_;
  bool useful_ = false;
};

OrderedFetch::OrderedFetch(Source& source, const Listing& listing, EntryIndex entry, Session& session)
    : source_(source),
      listing_(listing),
      entry_(entry),
      session_(session),
      chunks_(listing.chunks_of(entry)),
      has_hashes_(source.whole_file_check(entry) == nullptr),
      lanes_(session.options().streams != 0 ? session.options().streams : Pacer::kFirstLanes),
      window_(static_cast<std::uint32_t>(kWindowBytes / listing.chunk_size())),
      hashed_end_(has_hashes_ ? chunks_.begin : chunks_.end),
      threads_(session.stop()) {}

/// Returns with the mutex held. Throws ErrorKind::cancelled once the threads are to stop.
template <typename Condition>
std::unique_lock<std::mutex> OrderedFetch::await(Condition condition) {
  const Stop::Waker waker(threads_.stop(), [this] {
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
  });
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return threads_.stop().requested() || condition(); });
  threads_.stop().check();
  return lock;
}

void OrderedFetch::hash_ahead() {
  Lane lane(*this);
  while (hashed_end_ < chunks_.end) {
    await([&] { return hashed_end_ - next_to_take_ < 2 * window_; });
    lane.hash_until(hashed_end_ + std::min(window_, chunks_.end - hashed_end_));
  }
}

/// A lane asks only for what fits the window, so a slow reader never holds up a reply that is under way.
void OrderedFetch::fetch_chunks() {
  Lane lane(*this);
  const std::uint32_t share = std::max(std::min(window_, chunks_.size()) / (2 * lanes_), 1U);
  for (;;) {
    Range batch;
    {
      const auto lock = await([&] {
        batch = {next_to_fetch_, next_to_fetch_ + std::min(share, chunks_.end - next_to_fetch_)};
        return batch.size() == 0 || (batch.end <= hashed_end_ && batch.end - next_to_take_ <= window_);
      });
      next_to_fetch_ = batch.end;
    }
    if (batch.size() == 0) return;
    lane.fetch(batch);
  }
}

bool OrderedFetch::run(std::vector<Hash>& taken, const std::function<void(ByteView)>& take) {
  if (taken.size() > (has_hashes_ ? chunks_.size() : 0)) return false;
  next_to_fetch_ = next_to_take_ = chunks_.begin + static_cast<std::uint32_t>(taken.size());
  Lane(*this).hash_until(next_to_take_);
  if (hashes_ != taken) return false;

  session_.meter().set_activity(Activity::moving);
  threads_.spawn([this] { hash_ahead(); });
  for (unsigned lane = 0; lane < lanes_; ++lane) threads_.spawn([this] { fetch_chunks(); });
  threads_.spawn([&] {
    while (next_to_take_ < chunks_.end) {
      auto lock = await([&] { return arrived_.contains(next_to_take_); });
      const auto chunk = arrived_.extract(next_to_take_++);
      if (has_hashes_) taken.push_back(hashes_[taken.size()]);
      changed_.notify_all();
      lock.unlock();
      take(chunk.mapped());
      const ChunkPlace place = listing_.place_of(chunk.key());
      session_.meter().set_position(place.offset + place.size, listing_[entry_].size);
    }
    threads_.stop().request();
  });
  threads_.join();
  session_.stop().check();
  return true;
}

}  // namespace ptx::receiver
