#include "receiver/pipe/ordered_fetch.hpp"

#include <map>

#include "receiver/engine/lanes.hpp"

namespace ptx::receiver {
namespace {

/// A lane asks only for what fits this, so a slow reader never holds up a reply that is under way.
constexpr std::uint64_t kWindowBytes = 64 * kMiB;
const Problem kOtherStart{Reason::changing, "it changed at the source after some of it was written"};

/// The chunks that wait for their turn. Guarded by the shared planner.
using Arrived = std::map<ChunkIndex, Bytes>;

class MemorySink final : public ChunkSink {
 public:
  MemorySink(EntryIndex entry, SharedPlanner& shared, Arrived& arrived, Meter& meter)
      : entry_(entry), shared_(shared), arrived_(arrived), meter_(meter) {}

  void take(ChunkIndex chunk, ByteView bytes, bool /*leaves_file*/) override {
    meter_.count_carried(bytes.size());
    Bytes copy(bytes.begin(), bytes.end());
    const bool may_be_next = shared_.with([&](Planner& planner) {
      planner.on_fetched(chunk);
      return arrived_.emplace(chunk, std::move(copy)).first->first == arrived_.begin()->first;
    });
    if (may_be_next) shared_.wake();
  }

  void drop(EntryIndex entry, FileOutcome outcome, const Problem& problem) override {
    if (entry == entry_) throw Undeliverable(problem, outcome == FileOutcome::changed);
  }

 private:
  const EntryIndex entry_;
  SharedPlanner& shared_;
  Arrived& arrived_;
  Meter& meter_;
};

/// What has gone out cannot be read again, so its hashes stand in for it.
void recheck(SharedPlanner& shared, ChunkIndex first, std::span<const Hash> taken) {
  shared.await([&](Planner& planner) {
    for (std::vector<Check> checks; !(checks = planner.take_checks(Track::held)).empty();) {
      for (const Check& check : checks) {
        if (check.hash != taken[check.chunk - first]) throw Undeliverable(kOtherStart, false);
        planner.on_checked(check, true);
      }
    }
    return !planner.is_rechecking();
  });
}

}  // namespace

void fetch_in_order(Source& source, const Listing& listing, EntryIndex entry, Session& session,
                    std::vector<Hash>& taken, const std::function<void(Bytes)>& take) {
  const Range chunks = listing.chunks_of(entry);
  const bool hashed = source.whole_file_check(entry) == nullptr;
  if (taken.size() > (hashed ? chunks.size() : 0)) throw Undeliverable(kOtherStart, false);
  if (chunks.size() == 0) return;

  ChunkIndex next = chunks.begin + static_cast<ChunkIndex>(taken.size());
  Arrived arrived;
  ThreadGroup threads(session.stop());
  SharedPlanner shared(listing, {.window = static_cast<std::uint32_t>(kWindowBytes / listing.chunk_size())},
                       threads.stop());
  Lanes lanes(listing, source, session, shared, threads);
  shared.with([&](Planner& planner) {
    planner.move_window(next);
    planner.build(entry, {.local_bytes = std::uint64_t{listing.chunk_size()} * taken.size(), .hashed = hashed});
  });
  const auto hand_on = [&] {
    recheck(shared, chunks.begin, taken);
    while (next < chunks.end) {
      const ChunkPlace place = listing.place_of(next);
      Arrived::node_type chunk;
      shared.await([&](Planner& planner) {
        chunk = arrived.extract(next);
        if (!chunk) return false;
        if (hashed) taken.push_back(planner.hash_of_chunk(next));
        planner.move_window(++next);
        return true;
      });
      take(std::move(chunk.mapped()));
      session.meter().set_position(place.offset + place.size, listing[entry].size);
    }
  };
  session.meter().set_activity(Activity::moving);
  lanes.run([&] { return std::make_unique<MemorySink>(entry, shared, arrived, session.meter()); }, hand_on,
            [] { return false; });
  session.stop().check();
}

}  // namespace ptx::receiver
