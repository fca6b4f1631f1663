// What ptx knows of trainers by name: their markers, and what their files are for. Series are told by structure, in
// name.hpp, so a trainer that has no marker needs no row here.
#pragma once

#include <span>

#include "common/checkpoint/name_patterns.hpp"

namespace ptx::checkpoint {

inline constexpr std::string_view kTrainerState = "trainer_state.json";

/// How one trainer lays out a folder. Each row is checked against a recording in tests/writers.
struct Layout {
  NamePatterns signs;       ///< The folder directly holds a file with such a name.
  std::string_view marker;  ///< The file that the trainer writes last.
  bool marker_is_optional = false;
  bool marker_is_for_weights = false;  ///< It says that the model is there, and nothing of the training state.
  bool is_also_for_exports = false;    ///< A final model has these signs too.
  bool needs_training_state = false;   ///< Without that it cannot be resumed from.
  std::string_view unfinished_flag;    ///< A file that is in the folder only while a save is under way.
};

/// In order of precedence. The Trainer's comes first.
std::span<const Layout> layouts();
/// The first layout of which this is a sign, or null.
const Layout* layout_shown_by(std::string_view name);
/// The layout whose marker this is, or null.
const Layout* layout_marked_by(std::string_view name);

// These take the name of one file or folder.

/// Whether it is `checkpoint-N`, the only name that is taken for a checkpoint on its word.
bool is_certain_name(std::string_view name);
/// Whether it is written again at each save, as `last.pt` is.
bool is_rolling_name(std::string_view name, bool is_folder);
/// Whether writers use such a name for something that they will rename or delete.
bool is_temporary(std::string_view name);
/// What a watch has kept of another run.
bool is_replaced_version(std::string_view name);
/// Where macOS keeps another file's attributes, on a disk that has no place for them.
bool is_apple_double(std::string_view name);
/// Whether such a file grows at its end, which makes any start of it worth having.
bool is_log(std::string_view name);
/// Whether such a file, if it is small, names the newest finished save beside it.
bool is_pointer(std::string_view name);
/// Whether it tells if a save is finished: a marker, a flag or a pointer.
bool is_signal(std::string_view name);
/// A config or a tokenizer.
bool is_model_companion(std::string_view name);
/// Weights that are a final model even with no config beside them.
bool is_final_name(std::string_view name);
bool is_weights(std::string_view name);
/// Needed to resume, and not to load the model.
bool is_training_state(std::string_view name, bool is_folder = false);
/// Weights or training state.
bool holds_tensors(std::string_view name);
/// Also what might be a model in a format that ptx does not know.
bool may_be_model(std::string_view name);
/// Whether a save writes such a file before its marker. Other ranks may write their random state later.
bool precedes_marker(std::string_view name);

/// A DeepSpeed ZeRO-3 file that is named like the weights. They are in the `*_optim_states.pt` beside it.
bool is_hollow_weights(std::string_view name);

}  // namespace ptx::checkpoint
