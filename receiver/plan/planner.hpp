// Decides what to do next about every chunk. No I/O, no clock and no threads.
//
// A chunk is hashed by the source, then looked for on the local disk, and fetched only if it is not found:
//
//   unhashed -> hashing -> unchecked -> checking -> held (or matched, if its file is only being compared)
//                      \                    |
//                       `-----------------> waiting for a twin or its base -> wanted -> fetching -> held
//
// Work is taken in batches and handed back, so whatever a failed request left undone is simply taken again.
#pragma once

#include <array>
#include <optional>
#include <unordered_map>
#include <vector>

#include "common/model/receipt.hpp"
#include "receiver/plan/chunk_hash_index.hpp"

namespace ptx::receiver {

/// Missing chunks move while held ones are rechecked beside them, so each sort has its own queues.
enum class Track : std::uint8_t { missing, held };

/// How to put a file together.
struct BuildPlan {
  std::uint64_t local_bytes = 0;   ///< So much of its start may be on the disk already.
  bool has_similar = false;        ///< Other local files may hold any of its chunks.
  bool hashed = true;              ///< Whether the source has chunk hashes for it.
  std::optional<EntryIndex> base;  ///< Fetch it as differences from this file, which is held or comes earlier.
  std::optional<ChunkIndex> gate;  ///< Nothing else starts until this chunk is held.
};

/// A chunk to look for on the local disk.
struct Check {
  ChunkIndex chunk = 0;
  Hash hash{};
  bool compare_only = false;       ///< Look only at the file that has its final name, and copy nothing.
  std::optional<ChunkIndex> twin;  ///< Look only at this chunk, which has the same hash.
};

struct Fetch {
  Ranges chunks;
  std::vector<Basis> bases;
};

class Planner {
 public:
  /// The most ranges and bases in one batch, which must fit one request.
  struct Limits {
    std::size_t ranges = 192;
    std::size_t bases = 64;
    /// Set for output that takes chunks in order and keeps none: so many may be fetched ahead of it.
    std::optional<std::uint32_t> window;
  };

  /// What a result did to the chunk's file.
  enum class Effect : std::uint8_t { none, matches, differs, built };

  Planner(const Listing& listing, Limits limits);

  /// Compares the first `chunks` of a file, at least one, with what has its name. Ends in `matches` or `differs`.
  void compare(EntryIndex entry, std::uint32_t chunks);
  /// Gathers a file that is not empty. It may follow a comparison, or a build that has ended. Ends in `built`.
  void build(EntryIndex entry, const BuildPlan& plan);
  void abandon(EntryIndex entry);

  /// Takes nothing on the missing track while `window` bytes are hashed and still to be fetched.
  Ranges take_hashes(Track track, std::uint64_t window);
  /// Ignores a hash that was not asked for.
  void on_hash(ChunkIndex chunk, const Hash& hash);
  void return_hashes(const Ranges& chunks);

  std::vector<Check> take_checks(Track track);
  Effect on_checked(const Check& check, bool found);

  /// No later chunk is fetched while one before `end` is, so that these have the link to themselves.
  void hurry(ChunkIndex end) { hurried_end_ = end; }
  /// With Limits::window, says which chunk the output needs next.
  void move_window(ChunkIndex next);
  /// About `budget` bytes, and at least one chunk if any is wanted.
  Fetch take_fetch(std::uint64_t budget);
  [[nodiscard]] bool wants_more() const { return !wanted_.empty(); }
  [[nodiscard]] bool is_fetching(ChunkIndex chunk) const { return chunks_[chunk].state == State::fetching; }
  Effect on_fetched(ChunkIndex chunk);
  /// A difference that fails is next fetched as plain data. Returns false once plain data has failed too often.
  [[nodiscard]] bool on_damaged(ChunkIndex chunk, bool was_difference);
  void return_fetch(const Ranges& chunks);

  /// The chunks of these bases that are still being gathered.
  [[nodiscard]] Ranges lacking_of(std::span<const Basis> bases) const;
  [[nodiscard]] std::span<const Hash> hashes_of(EntryIndex entry) const;
  [[nodiscard]] const Hash& hash_of_chunk(ChunkIndex chunk) const { return hashes_[chunk]; }
  /// Bytes of files in play that are neither held nor matched.
  [[nodiscard]] std::uint64_t bytes_left() const { return bytes_left_; }
  /// Bytes that are being fetched, or probably will be. While some are hurried, it is those alone.
  [[nodiscard]] std::uint64_t bytes_to_fetch() const;
  [[nodiscard]] std::uint64_t bytes_being_fetched() const { return fetching_bytes_; }
  /// Whether some chunks that may be in place already are yet to be looked at.
  [[nodiscard]] bool is_rechecking() const { return chunks_rechecking_ != 0; }
  [[nodiscard]] bool is_comparing() const { return files_comparing_ != 0; }
  /// Grows whenever something is queued, which tells a caller when to wake idle threads.
  [[nodiscard]] std::uint64_t queueings() const { return queueings_; }

 private:
  enum class State : std::uint8_t {
    idle,
    unhashed,
    hashing,
    unchecked,
    checking,
    waiting,
    wanted,
    fetching,
    matched,
    held
  };
  enum class Phase : std::uint8_t { idle, comparing, building };

  struct ChunkState {
    State state = State::idle;
    bool hash_known : 1 = false;
    bool looked_locally : 1 = false;
    bool twin_failed : 1 = false;
    bool rechecking : 1 = false;
    std::uint8_t failures : 4 = 0;
  };

  struct FileState {
    Phase phase = Phase::idle;
    std::uint32_t chunks_left = 0;
    std::uint64_t bytes_left = 0;
    BuildPlan plan;
  };

  [[nodiscard]] Track track_of(const ChunkPlace& place) const;
  [[nodiscard]] std::optional<ChunkIndex> usable_twin(ChunkIndex chunk) const;
  [[nodiscard]] std::optional<ChunkIndex> awaited_base(const ChunkPlace& place) const;
  [[nodiscard]] bool is_local(ChunkIndex chunk) const;
  void set_phase(FileState& file, Phase phase);
  void set_bytes_left(FileState& file, std::uint64_t bytes);

  void set_rechecking(ChunkIndex chunk, bool rechecking);
  bool end_fetch(ChunkIndex chunk);
  void start(ChunkIndex chunk);
  void route(ChunkIndex chunk);
  void queue_check(ChunkIndex chunk, Track track);
  void want(ChunkIndex chunk);
  void wake_waiters_of(ChunkIndex chunk);
  Effect hold(ChunkIndex chunk, State state);

  const Listing& listing_;
  const Limits limits_;
  std::vector<FileState> files_;
  std::vector<ChunkState> chunks_;
  std::vector<Hash> hashes_;
  ChunkHashIndex twins_;
  std::array<IndexQueue, 2> unhashed_;
  std::array<IndexQueue, 2> unchecked_;
  IndexQueue wanted_;
  std::unordered_map<ChunkIndex, std::vector<ChunkIndex>> waiters_;
  std::uint64_t unhashed_missing_bytes_ = 0;
  std::uint64_t unchecked_missing_bytes_ = 0;
  std::uint64_t wanted_bytes_ = 0;
  std::uint64_t fetching_bytes_ = 0;
  std::uint64_t bytes_left_ = 0;
  ChunkIndex window_end_ = UINT32_MAX;
  ChunkIndex hurried_end_ = 0;
  std::size_t hurried_fetching_ = 0;
  std::uint64_t queueings_ = 0;
  std::size_t files_comparing_ = 0;
  std::size_t chunks_rechecking_ = 0;
};

}  // namespace ptx::receiver
