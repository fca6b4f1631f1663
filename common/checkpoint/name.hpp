// What the structure of one file or folder name says about a save.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ptx::checkpoint {

struct Name {
  /// The name with `#` for each counter and `*` for each measurement. Siblings of one shape are a series.
  std::string shape;
  /// A decimal, an extension, a shard, a rank or a fold is none. If some follow a label, no other number is one.
  std::vector<std::uint64_t> counters;
  std::optional<std::uint64_t> step;  ///< The counter to show.
  bool is_labelled = false;           ///< Each counter follows `step`, `iter`, `epoch`, `ckpt` or `checkpoint`.
  bool has_other_words = false;       ///< Besides labels.
  std::optional<double> measurement;  ///< The first, such as a loss. Nothing says whether high or low is good.
  std::string variant;                ///< Its folds, seeds and the like, which tell experiments apart.
};

/// With `is_declared`, a number that ends a word may count too, as in `snap12` but also in `resnet50`.
Name parse_name(std::string_view name, bool is_folder, bool is_declared = false);

/// The 4 of `model-00001-of-00004.safetensors`, or 1.
std::uint64_t count_shards(std::string_view name);

/// Whether one of `words`, which have spaces between them, is a whole run of letters in `name`. Case does not matter.
bool has_word(std::string_view name, std::string_view words);

}  // namespace ptx::checkpoint
