#include "common/checkpoint/wholeness.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/checkpoint/gguf.hpp"
#include "common/checkpoint/layout.hpp"
#include "common/checkpoint/safetensors.hpp"
#include "common/checkpoint/zip.hpp"
#include "common/fs/path.hpp"

namespace ptx::checkpoint {
namespace {

using Json = nlohmann::json;

/// Python writes NaN and Infinity, which JSON lacks, whenever a loss or a gradient norm overflows.
Bytes read_python_json(const Contents& contents) {
  Bytes bytes = contents.slice(0, kMostJsonBytes);
  const std::string_view text = text_of(bytes);
  for (const std::string_view word : {"NaN", "Infinity"}) {
    for (std::size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at)) {
      std::fill_n(&bytes[at], word.size(), '1');
    }
  }
  return bytes;
}

}  // namespace

Bytes Contents::slice(std::uint64_t offset, std::uint64_t most) const {
  Bytes bytes(std::min(most, size - std::min(size, offset)));
  if (!bytes.empty()) read(offset, bytes);
  return bytes;
}

bool may_have_known_format(std::string_view name) {
  return precedes_marker(name) || is_training_state(name) || name.ends_with(".npz") || name.ends_with(".bin");
}

Wholeness wholeness_of(std::string_view name, const Contents& contents) {
  if (!may_have_known_format(name)) return Wholeness::unknown;
  if (contents.size == 0) return precedes_marker(name) || name.ends_with(".npz") ? Wholeness::cut : Wholeness::unknown;
  if (name.ends_with(".safetensors")) return check_safetensors(contents);
  const Bytes start = contents.slice(0, kZipStart.size());
  if (text_of(start) == kZipStart) return check_zip(contents);
  return text_of(start) == kGgufStart ? check_gguf(contents) : Wholeness::unknown;
}

Wholeness wholeness_of_json(const Contents& contents) {
  if (contents.size > kMostJsonBytes) return Wholeness::unknown;
  return Json::accept(text_of(read_python_json(contents))) ? Wholeness::whole : Wholeness::cut;
}

std::string best_checkpoint_in(const Contents& trainer_state) {
  static constexpr std::string_view kKey = "best_model_checkpoint";
  // The rest is mostly the log of every step, which need not be held in memory.
  const auto only_best = [](int depth, Json::parse_event_t event, const Json& parsed) {
    return event != Json::parse_event_t::key || (depth == 1 && parsed.get_ref<const std::string&>() == kKey);
  };
  const Json state = Json::parse(text_of(read_python_json(trainer_state)), only_best, false);
  const auto best = state.find(std::string(kKey));
  if (best == state.end() || !best->is_string()) return "";
  const std::string_view recorded = best->get_ref<const std::string&>();
  return std::string(fs::name_of(recorded.substr(0, recorded.find_last_not_of('/') + 1)));
}

}  // namespace ptx::checkpoint
