#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "common/base/session.hpp"
#include "common/base/thread_group.hpp"
#include "receiver/source.hpp"

namespace ptx::receiver {

/// The source cannot supply a file as it was listed. what() is the reason.
class Undeliverable : public Error {
 public:
  Undeliverable(const Problem& problem, bool may_relist)
      : Error(ErrorKind::remote, problem.text), reason(problem.code), relist(may_relist) {}

  Reason reason;
  bool relist;  ///< A new listing may offer it again.
};

inline const Problem kFailsItsChecksum{Reason::damaged,
                                       "it fails its checksum however often it is fetched; check the source's copy"};

/// Fetches one file on several lanes, and hands its chunks on in order. It holds a bounded window of them in memory,
/// and retries for as long as the link fails. Chunks are verified unless the source has only a WholeFileCheck.
class OrderedFetch {
 public:
  /// The references must outlive this.
  OrderedFetch(Source& source, const Listing& listing, EntryIndex entry, Session& session);

  /// `taken` has the hashes of the chunks that `take` has had so far, from any listing, and is kept up to date. Those
  /// are not fetched again. Returns false if the file does not start with them. Throws Undeliverable or StaleListing.
  /// Call it once.
  [[nodiscard]] bool run(std::vector<Hash>& taken, const std::function<void(ByteView)>& take);

 private:
  class Lane;

  template <typename Condition>
  std::unique_lock<std::mutex> await(Condition condition);
  void hash_ahead();
  void fetch_chunks();

  Source& source_;
  const Listing& listing_;
  const EntryIndex entry_;
  Session& session_;
  const Range chunks_;
  const bool has_hashes_;
  const unsigned lanes_;
  const std::uint32_t window_;  ///< In chunks.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Hash> hashes_;  ///< Of the file's first chunks.
  ChunkIndex hashed_end_;
  ChunkIndex next_to_fetch_ = 0;
  ChunkIndex next_to_take_ = 0;
  std::map<ChunkIndex, Bytes> arrived_;
  ThreadGroup threads_;
};

}  // namespace ptx::receiver
