#pragma once

#include <deque>
#include <unordered_map>

#include "receiver/engine/shared_planner.hpp"
#include "receiver/inventory/occupants.hpp"
#include "receiver/inventory/preflight_check.hpp"
#include "receiver/publish/publisher.hpp"
#include "receiver/reuse/chunk_store.hpp"

namespace ptx::receiver {

/// Takes each entry from what the inventory found to its outcome: kept, completed, replaced, built or refused. The
/// planner decides about chunks, and this about files. Thread-safe.
class FileFlow {
 public:
  FileFlow(const Job& job, Outcomes& outcomes, Inventory& inventory, PreflightCheck& preflight,
           const BaseChooser& chooser, const Ledger* ledger, SharedPlanner& shared, Publisher& publisher);

  /// Starts a pending entry.
  void begin(EntryIndex entry);
  /// Looks for a chunk on the local disk. With `leaves_file`, no more of its file follows in the batch.
  void check(const Check& check, bool leaves_file, ChunkStore& store);
  /// Takes a chunk that was fetched and found good.
  void take(ChunkIndex chunk, ByteView bytes, bool leaves_file, ChunkStore& store);
  /// Settles an entry, and stops work on it.
  void drop(EntryIndex entry, FileOutcome outcome, Problem problem);

  /// Checks whole files, for a source without chunk hashes or a disk without locks. That is too slow for a lane. Runs
  /// until `stop`.
  [[noreturn]] void check_whole_files(const Stop& stop);

 private:
  /// Which file may be the entry's: the one under its name, its partial file, or one of --base.
  enum class Whole : std::uint8_t { existing, built, base };
  struct WholeFileTask {
    EntryIndex entry = 0;
    Whole file = Whole::existing;
    std::optional<ChunkIndex> gate;  ///< For the build that follows if no base fits.
  };

  template <typename Action>
  void guarded(EntryIndex entry, Action action);

  bool close(EntryIndex entry);
  void start_build(EntryIndex entry, const BuildPlan& plan);
  void begin_folder(EntryIndex entry);
  void begin_link(EntryIndex entry);
  void begin_file(EntryIndex entry);
  void begin_shorter_file(EntryIndex entry);
  void complete_existing(EntryIndex entry);
  [[nodiscard]] std::string explain_shorter(EntryIndex entry, bool is_proven_start);
  void build(EntryIndex entry, std::optional<ChunkIndex> gate = std::nullopt);
  void fetch(EntryIndex entry, std::optional<ChunkIndex> gate);
  void replace_or_refuse(EntryIndex entry);
  void refuse_partly_built(EntryIndex entry);
  void keep(EntryIndex entry);
  Replacement judge_finished(EntryIndex entry);
  void submit(EntryIndex entry, bool in_place);
  bool passes_gate(const ChunkPlace& place, ChunkStore& store);
  void apply(EntryIndex entry, Planner::Effect effect);
  void queue_whole_file_task(WholeFileTask task);
  void check_existing_whole(EntryIndex entry, const WholeFileCheck& check, const Stop& stop);
  bool copy_from_base(EntryIndex entry, const crypto::FileDigest& digest, const Stop& stop);
  void check_built_again(EntryIndex entry, const Stop& stop);
  void check_built_whole(EntryIndex entry, const WholeFileCheck& check, const Stop& stop);

  const Job& job_;
  Outcomes& outcomes_;
  Inventory& inventory_;
  PreflightCheck& preflight_;
  const BaseChooser& chooser_;
  const Ledger* ledger_;
  Occupants occupants_;
  SharedPlanner& shared_;
  Publisher& publisher_;
  /// The files that are being completed on condition that what is there proves to be their start.
  std::vector<std::atomic<bool>> on_probation_;
  std::deque<WholeFileTask> whole_file_tasks_;  ///< Guarded by the shared.
  std::unordered_map<EntryIndex, unsigned> whole_file_failures_;
};

}  // namespace ptx::receiver
