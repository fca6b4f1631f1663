#include "common/checkpoint/layout.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/checkpoint/step.hpp"

namespace ptx::checkpoint {
namespace {

constexpr const char* kCertain = "checkpoint-#";
constexpr const char* kNumbered =
    "checkpoint-# checkpoint_# ckpt-# ckpt_# step-# step_# step# global_step# global_step_# epoch-# epoch_# iter_# #";

std::vector<Layout> make_layouts() {
  const Layout trainer{.framework = "Hugging Face Trainer",
                       .folders = kCertain,
                       .signs = "training_args.bin trainer_state.json",
                       .marker = kTrainerState,
                       .needs_training_state = true,
                       .unfinished_flag = "checkpoint-is-incomplete.txt",
                       .temporaries = "tmp-checkpoint-*",
                       .weights = "pytorch_model*.bin",
                       .training_state = "optimizer.pt scheduler.pt scaler.pt rng_state*.pth",
                       .late_files = "rng_state*.pth"};
  // The Trainer's first files have no name of their own, so it gets every `checkpoint-N` that shows no other sign.
  Layout trainer_at_start = trainer;
  trainer_at_start.signs = "*";

  return {
      trainer,
      {.framework = "Accelerate and diffusers",
       .folders = "checkpoint-# checkpoint_# step_# epoch_# *-step#-state *-#-state",
       .signs = "optimizer.bin scheduler.bin random_states_#.pkl",
       .marker = "random_states_0.pkl",
       .needs_training_state = true,
       .weights = "diffusion_pytorch_model*.bin",
       .training_state = "optimizer*.bin scheduler*.bin sampler*.bin random_states_#.pkl custom_checkpoint_#.pkl",
       .late_files = "random_states_#.pkl custom_checkpoint_#.pkl"},
      {.framework = "Lightning, sharded", .folders = "*step=#*.ckpt *.ckpt", .signs = "*.distcp", .marker = "meta.pt"},
      {.framework = "torch.distributed.checkpoint",
       .folders = kNumbered,
       .signs = "*.distcp",
       .marker = ".metadata",
       .unfinished_flag = ".metadata.tmp",
       .weights = "*.distcp"},
      trainer_at_start,
      {.framework = "DeepSpeed",
       .folders = kNumbered,
       .signs = "*_model_states.pt *_optim_states.pt",
       .pointer = "latest",
       .training_state = "*_optim_states.pt"},
      {.framework = "Orbax",
       .folders = "# *_#",
       .signs = "_CHECKPOINT_METADATA commit_success.txt",
       .marker = "commit_success.txt",
       .marker_is_optional = true,
       .temporaries = "*.orbax-checkpoint-tmp*"},
      {.framework = "PEFT",
       .folders = kNumbered,
       .signs = "adapter_model.safetensors adapter_model.bin",
       .marker = "adapter_config.json",
       .marker_is_for_weights = true,
       .weights = "adapter_model.bin"},
      {.framework = "Sharded safetensors",
       .folders = kNumbered,
       .signs = "model-#-of-#.safetensors",
       .marker = "model.safetensors.index.json",
       .marker_is_for_weights = true,
       .weights = "*.safetensors"},
      {.framework = "Lightning",
       .files = "*step=#-v*.ckpt *step=#*.ckpt *epoch=#-*.ckpt *epoch=#.ckpt",
       .rewritten = "last*.ckpt best*.ckpt",
       .weights = "*.ckpt"},
      {.framework = "TensorFlow",
       .signs = "*.data-#-of-#",
       .files = "*-#.index *-#.data-*-of-*",
       .pointer = "checkpoint",
       .temporaries = "*-#_temp *.tempstate*",
       .weights = "*.data-#-of-#"},
      {.framework = "Keras",
       .files = "*epoch*#.keras *checkpoint*#.keras *ckpt*#.keras *epoch*#.weights.h5",
       .rewritten = "latest.weights.h5 checkpoint*.keras best*.keras",
       .weights = "*.keras *.h5"},
      {.framework = "Ultralytics", .files = "epoch#.pt", .rewritten = "last.pt best.pt"},
      {.framework = "llama.cpp", .weights = "*.gguf"},
      {.framework = "torch.save loop",
       .folders = kNumbered,
       .signs = "*.pt *.pth *.ckpt *.safetensors pytorch_model*.bin",
       .files =
           "*epoch*#.pt *step*#.pt *iter*#.pt ckpt*#.pt checkpoint*#.pt *epoch*#.pth *step*#.pth *iter*#.pth "
           "ckpt*#.pth checkpoint*#.pth checkpoint*#.pth.tar *epoch*#.ckpt *epoch*#.safetensors *step*#.safetensors",
       .rewritten = "*last*.pt *latest*.pt *best*.pt checkpoint.pt ckpt.pt *last*.pth *latest*.pth *best*.pth "
                    "checkpoint.pth checkpoint.pth.tar *best.pth.tar",
       .temporaries = ".tmp* *.tmp *.temp *.part *.partial *.incomplete *.swp *~ .nfs* .fuse_hidden*",
       .weights = "*.pt *.pth *.pth.tar",
       .training_state = "optimizer*.pt optimizer*.pth optim.pt optim.pth optim_*.pt optim_*.pth optim-*.pt "
                         "optim-*.pth scheduler*.pth"},
  };
}

bool any_layout_has(NamePatterns Layout::* column, std::string_view name) {
  return std::any_of(layouts().begin(), layouts().end(),
                     [&](const Layout& layout) { return (layout.*column).match(name); });
}

std::optional<std::uint64_t> step_if_matches(NamePatterns Layout::* column, std::string_view name) {
  return any_layout_has(column, name) ? std::optional(step_in(name).value_or(0)) : std::nullopt;
}

}  // namespace

std::span<const Layout> layouts() {
  static const std::vector<Layout> table = make_layouts();
  return table;
}

const Layout* layout_of_folder(std::string_view name, std::span<const std::string_view> children) {
  for (const Layout& layout : layouts()) {
    if (!layout.folders.match(name)) continue;
    const auto is_sign = [&](std::string_view child) { return layout.signs.match(child); };
    if (is_sign("") || std::any_of(children.begin(), children.end(), is_sign)) return &layout;
  }
  return nullptr;
}

const Layout& layout_of_declared(std::span<const std::string_view> children) {
  for (const Layout& layout : layouts()) {
    const auto is_sign = [&](std::string_view child) { return layout.signs.match(child); };
    if (!is_sign("") && std::any_of(children.begin(), children.end(), is_sign)) return layout;
  }
  return layouts().back();
}

std::optional<std::uint64_t> step_of_folder(std::string_view name) { return step_if_matches(&Layout::folders, name); }

std::optional<std::uint64_t> step_of_file(std::string_view name) { return step_if_matches(&Layout::files, name); }

bool is_certain_name(std::string_view name) {
  static const NamePatterns certain = kCertain;
  return certain.match(name);
}

bool is_temporary(std::string_view name) { return any_layout_has(&Layout::temporaries, name); }

bool is_log(std::string_view name) {
  static const NamePatterns logs =
      "*.log *.txt *.out *.err *.csv *.tsv *.jsonl *.ndjson *.wandb *.tfevents.* log stdout stderr";
  return logs.match(ascii_lower(name));
}

bool is_pointer(std::string_view name) {
  return std::any_of(layouts().begin(), layouts().end(), [&](const Layout& layout) { return layout.pointer == name; });
}

bool is_model_companion(std::string_view name) {
  static const NamePatterns companions =
      "*config.json *.index.json tokenizer.* vocab.* merges.txt special_tokens_map.json added_tokens.json *.model "
      "chat_template.*";
  return companions.match(name);
}

bool is_final_name(std::string_view name) {
  static const NamePatterns finals = "model.* *final* *.gguf";
  return finals.match(name);
}

bool is_replaced_version(std::string_view name) {
  static const NamePatterns replaced = "*.replaced-#T#Z";
  return replaced.match(name);
}

bool is_rewritten(std::string_view name) { return any_layout_has(&Layout::rewritten, name) && !step_of_file(name); }

bool is_weights(std::string_view name) { return any_layout_has(&Layout::weights, name) && !is_training_state(name); }

bool is_training_state(std::string_view name) { return any_layout_has(&Layout::training_state, name); }

bool precedes_marker(std::string_view name) {
  return (any_layout_has(&Layout::weights, name) || is_training_state(name)) &&
         !any_layout_has(&Layout::late_files, name);
}

}  // namespace ptx::checkpoint
