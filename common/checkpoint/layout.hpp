// What ptx knows about the way trainers write. It goes by names alone. To add a framework, add a row in layout.cpp.
#pragma once

#include <optional>
#include <span>

#include "common/checkpoint/name_patterns.hpp"

namespace ptx::checkpoint {

inline constexpr std::string_view kTrainerState = "trainer_state.json";

/// How one framework lays out a checkpoint. In `folders` and `files`, the last `#` is the step.
struct Layout {
  std::string_view framework;
  NamePatterns folders;  ///< A checkpoint that is a folder has such a name,
  NamePatterns signs;    ///< and holds a file with such a name. `*` is met even by an empty folder.
  NamePatterns files;    ///< A checkpoint that is one file, or a few that share a step, has such a name.

  std::string_view marker;  ///< The file in the folder that the framework writes last.
  bool marker_is_optional = false;
  bool marker_is_for_weights = false;  ///< It says that the model is there, and nothing of the training state.
  bool needs_training_state = false;   ///< Without files of `training_state` it cannot be resumed from.
  std::string_view pointer;            ///< A file beside the checkpoints that names the newest finished one.
  std::string_view unfinished_flag;    ///< A file that is in the folder only while a save is under way.

  NamePatterns rewritten;  ///< Checkpoints of one file that are saved under the same name each time.
  NamePatterns temporaries;
  NamePatterns weights;
  NamePatterns training_state;  ///< Needed to resume, and not to load the model. This wins over `weights`.
  NamePatterns late_files;      ///< Other ranks may write these after the marker.
};

/// In order of precedence.
std::span<const Layout> layouts();

/// The layout of a folder that directly holds `children`, or null if it is no checkpoint.
const Layout* layout_of_folder(std::string_view name, std::span<const std::string_view> children);
/// The same for a folder that the user has declared a checkpoint, whatever its name.
const Layout& layout_of_declared(std::span<const std::string_view> children);
/// The step that a folder's name gives, if some layout has checkpoints of that name.
std::optional<std::uint64_t> step_of_folder(std::string_view name);
/// The step of a file that is a checkpoint by itself.
std::optional<std::uint64_t> step_of_file(std::string_view name);
/// Whether the name is `checkpoint-N`, the only one that is taken for a checkpoint on its word.
bool is_certain_name(std::string_view name);

// These take a file's name, and answer for all the layouts together.

/// Whether writers use such a name for something that they will rename or delete.
bool is_temporary(std::string_view name);
/// Whether such a file grows at its end, which makes any start of it worth having.
bool is_log(std::string_view name);
bool is_pointer(std::string_view name);
/// A config or a tokenizer.
bool is_model_companion(std::string_view name);
/// Weights that are a model even with no config beside them.
bool is_final_name(std::string_view name);
/// What a watch has kept of another run.
bool is_replaced_version(std::string_view name);
bool is_rewritten(std::string_view name);
bool is_weights(std::string_view name);
bool is_training_state(std::string_view name);
/// Whether a save writes such a file before its marker.
bool precedes_marker(std::string_view name);

}  // namespace ptx::checkpoint
