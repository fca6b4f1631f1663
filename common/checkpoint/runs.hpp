// The runs among a list of entries: which checkpoint is the latest, which is the best, and what should arrive first.
// A run is a folder that directly holds checkpoints.
#pragma once

#include "common/checkpoint/markers.hpp"
#include "ptx/ptx.hpp"

namespace ptx::checkpoint {

/// A checkpoint, or a final model that lies outside any.
struct Save {
  Checkpoint summary;
  bool is_final_model = false;
  bool is_resumable = false;        ///< It is a checkpoint, and has training state if its framework keeps that apart.
  std::optional<EntryIndex> top;    ///< The entry at `summary.path`, unless that is a folder that is left implicit.
  std::vector<EntryIndex> model;    ///< The files that loading it takes.
  std::vector<EntryIndex> entries;  ///< All that belongs to it, ascending.
};

/// Run by run from the one that was written last, and in each run from the newest.
std::vector<Save> find_saves(std::span<const Entry> entries);
/// The name of the checkpoint that the notes on this one give as the best of its run, or "".
std::string noted_best(const Save& save, std::span<const Entry> entries);

/// The useful bytes first. For each run: a final model, the latest checkpoint's model, the rest of it, the best one,
/// then the others from the newest. Everything else follows in the order given. Folders stay before their contents, a
/// checkpoint folder stays in one piece, and markers come after their files.
std::vector<EntryIndex> arrival_order(std::span<const Entry> entries);

/// Clears in `selected` what --latest, --best and --weights-only leave out. Returns warnings for the user. Throws
/// NotFound if a checkpoint is asked for and there is none, unless the source has `problems` that may hide one.
std::vector<std::string> select_saves(std::span<const Entry> entries, const Options& options,
                                      std::vector<bool>& selected, std::span<const SourceProblem> problems = {});

}  // namespace ptx::checkpoint
