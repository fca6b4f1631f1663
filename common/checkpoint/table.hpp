// Reading the table of saves: which is the latest, which is the best, and which are known to be older than another.
// It compares rows, and reads no file.
#pragma once

#include "common/model/listing.hpp"
#include "ptx/ptx.hpp"

namespace ptx::checkpoint {

/// A row, with what follows from the other rows of its run.
struct RankedSave {
  SharedSave row;
  Checkpoint summary;
  std::vector<EntryIndex> members;  ///< Ascending.
  std::uint64_t model_bytes = 0;
  std::optional<double> measurement;  ///< In its name.
  bool is_superseded = false;         ///< A finished save is a later one of its series.
  bool is_partial = false;            ///< It is the newest of its series, and lacks a file that the one before has.
  bool is_pointed_to = false;         ///< By a file such as DeepSpeed's `latest`.
  bool is_linked_to = false;

  /// False for a final model, and for model files of no known purpose.
  [[nodiscard]] bool is_checkpoint() const { return row->kind >= Save::Kind::rolling; }
  [[nodiscard]] bool is_finished() const { return !summary.unfinished && !is_partial; }
};

struct Run {
  std::string folder;
  std::vector<RankedSave> saves;  ///< From the newest.
  /// Empty unless the latest is in doubt. Then these are the places in `saves` of all that may be it.
  std::vector<std::size_t> rivals;

  /// Null if no checkpoint is finished.
  [[nodiscard]] const RankedSave* latest() const;
};

struct Table {
  std::vector<Run> runs;  ///< From the one that was written last.
  /// The paths of those that training may have to go on from, if that is in doubt and none has Checkpoint::resume.
  std::vector<std::string> rivals;
};

/// Where the latest is in doubt, the globs `preferred` can settle it.
Table read_table(std::span<const Entry> entries, const std::vector<std::string>& preferred = {});

/// Whether `newer` is known to be a later save of the series of `older`. Their counters must say so, and neither a
/// witness nor their times may say otherwise. Times within `tolerance` say nothing.
bool supersedes(const Save& newer, const Save& older, std::chrono::nanoseconds tolerance);

/// Whether `recorded`, which is one of Save::best, names this save.
bool is_named_by(const RankedSave& save, std::span<const Entry> entries, std::string_view recorded);

}  // namespace ptx::checkpoint
