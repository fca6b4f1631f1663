#include "common/checkpoint/layout.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/checkpoint/name.hpp"

namespace ptx::checkpoint {
namespace {

template <typename Test>
const Layout* find_layout(Test test) {
  const auto found = std::find_if(layouts().begin(), layouts().end(), test);
  return found == layouts().end() ? nullptr : &*found;
}

/// Formats that hold nothing but tensors.
bool has_tensor_format(std::string_view name) {
  static const NamePatterns formats =
      "*.safetensors *.pt *.pth *.pt.tar *.pth.tar *.ckpt *.distcp *.keras *.h5 *.hdf5 *.gguf *.msgpack *.onnx "
      "*.pdparams *.pdopt *.nemo *.data-#-of-# *-#.index";
  return formats.match(name) && !is_apple_double(name);
}

/// Formats that hold data as often as a model.
bool has_general_format(std::string_view name) {
  static const NamePatterns formats = "*.bin *.pkl *.pickle *.joblib *.npz *.zip";
  return formats.match(name) && !is_apple_double(name);
}

bool speaks_of_a_model(std::string_view name) { return has_word(name, "model weights checkpoint ckpt"); }

bool is_written_late(std::string_view name) {
  static const NamePatterns late = "rng_state*.pth random_states_#.pkl custom_checkpoint_#.pkl";
  return late.match(name);
}

}  // namespace

std::span<const Layout> layouts() {
  static const std::vector<Layout> table{
      // Hugging Face Trainer
      {.signs = "training_args.bin trainer_state.json checkpoint-is-incomplete.txt",
       .marker = kTrainerState,
       .is_also_for_exports = true,
       .needs_training_state = true,
       .unfinished_flag = "checkpoint-is-incomplete.txt"},
      // Accelerate, and so diffusers and kohya
      {.signs = "optimizer.bin scheduler.bin random_states_#.pkl",
       .marker = "random_states_0.pkl",
       .needs_training_state = true},
      // torch.distributed.checkpoint
      {.signs = "*.distcp", .marker = ".metadata", .unfinished_flag = ".metadata.tmp"},
      // Orbax, which renames the folder into place where it can
      {.signs = "_CHECKPOINT_METADATA commit_success.txt", .marker = "commit_success.txt", .marker_is_optional = true},
      // PEFT
      {.signs = "adapter_model.safetensors adapter_model.bin",
       .marker = "adapter_config.json",
       .marker_is_for_weights = true,
       .is_also_for_exports = true},
      // save_pretrained(), in shards
      {.signs = "model-#-of-#.safetensors",
       .marker = "model.safetensors.index.json",
       .marker_is_for_weights = true,
       .is_also_for_exports = true},
  };
  return table;
}

const Layout* layout_shown_by(std::string_view name) {
  return is_apple_double(name) ? nullptr : find_layout([&](const Layout& layout) { return layout.signs.match(name); });
}

const Layout* layout_marked_by(std::string_view name) {
  return find_layout([&](const Layout& layout) { return layout.marker == name; });
}

bool is_certain_name(std::string_view name) {
  static const NamePatterns certain = "checkpoint-#";
  return certain.match(name);
}

bool is_rolling_name(std::string_view name, bool is_folder) {
  // A folder called `checkpoint` is as often the run.
  if (is_folder) return has_word(name, "last latest best");
  return name.ends_with(".ckpt") || has_word(name, "last latest best checkpoint ckpt snapshot");
}

bool is_temporary(std::string_view name) {
  static const NamePatterns temporaries =
      ".tmp* *.tmp *.temp *.part *.partial *.incomplete *.swp *~ .nfs* .fuse_hidden* tmp-checkpoint-* "
      "*.orbax-checkpoint-tmp* *-#_temp *.tempstate* tmp.pth.tar";
  return temporaries.match(name);
}

bool is_replaced_version(std::string_view name) {
  static const NamePatterns replaced = "*.replaced-#T#Z";
  return replaced.match(name);
}

bool is_apple_double(std::string_view name) { return name.starts_with("._"); }

bool is_log(std::string_view name) {
  static const NamePatterns logs =
      "*.log *.txt *.out *.err *.csv *.tsv *.jsonl *.ndjson *.wandb *.tfevents.* log stdout stderr";
  return logs.match(ascii_lower(name)) && !is_pointer(name);
}

bool is_pointer(std::string_view name) {
  static const NamePatterns pointers = "latest checkpoint last_checkpoint latest_checkpoint*.txt";
  return pointers.match(name);
}

bool is_signal(std::string_view name) {
  const auto has = [&](const Layout& layout) { return layout.marker == name || layout.unfinished_flag == name; };
  return is_pointer(name) || find_layout(has) != nullptr;
}

bool is_model_companion(std::string_view name) {
  static const NamePatterns companions =
      "*config.json *.index.json tokenizer.* vocab.* merges.txt special_tokens_map.json added_tokens.json *.model "
      "chat_template.*";
  return companions.match(name) && !is_apple_double(name);
}

bool is_final_name(std::string_view name) {
  static const NamePatterns finals = "model.* *final* *.gguf *.onnx";
  return finals.match(name);
}

bool is_weights(std::string_view name) {
  return (has_tensor_format(name) || (has_general_format(name) && speaks_of_a_model(name))) && !is_training_state(name);
}

bool is_training_state(std::string_view name, bool is_folder) {
  static const NamePatterns folders = "optim optimizer optimizer_# opt_state";
  static const NamePatterns files =
      "optimizer* optim.* optim_* optim-* *_optim_states.pt *.pdopt scheduler* scaler.pt sampler*.bin recipe_state.pt "
      "train_end_optimizer.pt";
  if (is_folder) return folders.match(name);
  if (is_written_late(name)) return true;
  // `optimizer_and_model.pt` may hold the only weights.
  return (has_tensor_format(name) || has_general_format(name)) && files.match(name) && !has_word(name, "model weights");
}

bool holds_tensors(std::string_view name) { return is_weights(name) || is_training_state(name); }

bool may_be_model(std::string_view name) {
  static const NamePatterns for_people = "*.json *.yaml *.yml *.toml *.md *.py *.sh *.ipynb *.png *.jpg *.svg *.html";
  if (has_tensor_format(name) || has_general_format(name)) return true;
  return speaks_of_a_model(name) && !for_people.match(name) && !is_log(name) && !is_apple_double(name);
}

bool precedes_marker(std::string_view name) { return holds_tensors(name) && !is_written_late(name); }

bool is_hollow_weights(std::string_view name) {
  static const NamePatterns hollow = "*zero_pp_rank_*_model_states.pt";
  return hollow.match(name);
}

}  // namespace ptx::checkpoint
