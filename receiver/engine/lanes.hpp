#pragma once

#include <atomic>

#include "common/base/thread_group.hpp"
#include "receiver/engine/shared_planner.hpp"
#include "receiver/inventory/history.hpp"
#include "receiver/plan/pacer.hpp"
#include "receiver/source.hpp"

namespace ptx::receiver {

inline const Problem kKeepsFailing{Reason::damaged,
                                   "it fails its checksum however often it is fetched; check the source's copy"};

/// Where one lane puts what it fetches: a disk or a pipe. An exception ends all the lanes.
class ChunkSink {
 public:
  virtual ~ChunkSink() = default;

  /// Takes a chunk that passed its check, and tells the planner. With `leaves_file`, no more of its file follows.
  virtual void take(ChunkIndex chunk, ByteView bytes, bool leaves_file) = 0;
  /// The source cannot supply this entry.
  virtual void drop(EntryIndex entry, FileOutcome outcome, const Problem& problem) = 0;
  [[nodiscard]] virtual bool has_dropped(EntryIndex /*entry*/) const { return false; }
  /// Adds to the bases of a request that is about to go out.
  virtual void add_bases(std::vector<Basis>& /*bases*/) const {}
  /// All of a listed chunk, if it is here with that hash. It lasts until the next call.
  virtual ByteView read_base(ChunkIndex /*chunk*/, const Hash& /*hash*/) { return {}; }
  virtual void end_request() {}
};

/// The threads that ask a source for the hashes and chunks that the planner wants, check them, and retry for as long as
/// the link fails. Its end is that of the group's threads, so declare it after all that they use.
class Lanes {
 public:
  using OpenSink = std::function<std::unique_ptr<ChunkSink>()>;

  Lanes(const Listing& listing, Source& source, Session& session, SharedPlanner& shared, ThreadGroup& threads);
  ~Lanes() { threads_.stop_and_wait(); }

  /// Adds its threads to the group, and one for `work`, whose end stops them all. Until then it calls `tick` many times
  /// a second, which returns whether fetches must wait for now.
  void run(const OpenSink& open_sink, const std::function<void()>& work, const std::function<bool()>& tick);
  /// Whether no chunk is being fetched. Thread-safe.
  [[nodiscard]] bool is_idle() const { return busy_ == 0; }

 private:
  class Lane;

  [[nodiscard]] const Stop& stop() { return threads_.stop(); }
  [[noreturn]] void hash_lane(Track track, ChunkSink& sink);
  [[noreturn]] void fetch_lane(ChunkSink& sink);
  /// Call with the planner.
  [[nodiscard]] bool may_fetch(const Planner& planner) const;
  void hold_fetches_for(Duration most) { hashes_due_at_ = session_.clock().now() + most; }
  void report_progress();
  void pace(bool must_wait);

  const Listing& listing_;
  Source& source_;
  Session& session_;
  SharedPlanner& shared_;
  ThreadGroup& threads_;
  // These are guarded by the shared planner.
  Pacer pacer_;
  RequestSizer sizer_;
  bool must_wait_ = false;
  Instant hashes_due_at_;
  unsigned refusals_;

  std::atomic<unsigned> busy_ = 0;
  std::atomic<unsigned> arriving_ = 0;
  std::atomic<std::uint64_t> bytes_arriving_ = 0;  ///< Of chunks that are not whole yet.
  std::atomic<std::uint64_t> hash_window_;
};

}  // namespace ptx::receiver
