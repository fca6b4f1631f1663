#include "common/checkpoint/wholeness.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/base/text.hpp"
#include "common/checkpoint/gguf.hpp"
#include "common/checkpoint/layout.hpp"
#include "common/checkpoint/little_endian.hpp"
#include "common/checkpoint/pickle_names.hpp"
#include "common/checkpoint/safetensors.hpp"
#include "common/checkpoint/zip.hpp"
#include "common/fs/path.hpp"
#include "common/model/limits.hpp"
#include "common/model/save.hpp"

namespace ptx::checkpoint {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kBestKey = "best_model_checkpoint";
constexpr std::size_t kMostPointedName = 255;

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

/// The superblock says where the file ends and, until the writer closes it, that it is open.
Wholeness check_hdf5(const Contents& contents) {
  constexpr std::size_t kHeadBytes = 48;
  const Bytes head = contents.slice(0, kHeadBytes);
  if (head.size() < kHeadBytes) return Wholeness::cut;
  const bool is_first_form = head[8] == 0;
  if (head[8] == 1 || head[8] > 3 || head[is_first_form ? 13 : 9] != 8) return Wholeness::unknown;
  const bool is_open = (head[is_first_form ? 20 : 11] & 1U) != 0;
  const std::uint64_t end = little_endian(head, is_first_form ? 40 : 28, 8);
  if (end == contents.size) return is_open ? Wholeness::unknown : Wholeness::whole;
  return is_open || end > contents.size ? Wholeness::cut : Wholeness::unknown;
}

/// Keeps only the best's path, since the rest is mostly the log of every step. Nothing if it is past a limit.
std::optional<Json> parse_json(const Contents& contents) {
  struct TooDeep : std::exception {};
  const auto only_best = [](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > kMostJsonDepth) throw TooDeep();
    return event != Json::parse_event_t::key || (depth == 1 && parsed.get_ref<const std::string&>() == kBestKey);
  };
  try {
    if (contents.size > kMostJsonBytes) return std::nullopt;
    return Json::parse(text_of(read_python_json(contents)), only_best, false);
  } catch (const TooDeep&) {
    return std::nullopt;
  }
}

/// The trainer may have run on Windows, and in another folder.
std::string end_of_path(std::string_view recorded) {
  std::string path(recorded.substr(recorded.size() - std::min(recorded.size(), kMostNameBytes)));
  std::replace(path.begin(), path.end(), '\\', '/');
  path = fs::normalised(path);
  const std::size_t above = fs::parent_of(fs::parent_of(fs::parent_of(path))).size();
  return path.substr(above == 0 ? 0 : above + 1);
}

}  // namespace

Bytes Contents::slice(std::uint64_t offset, std::uint64_t most) const {
  Bytes bytes(std::min(most, size - std::min(size, offset)));
  if (!bytes.empty()) read(offset, bytes);
  return bytes;
}

bool may_have_known_format(std::string_view name) {
  return holds_tensors(name) || name.ends_with(".npz") || name.ends_with(".bin");
}

Wholeness wholeness_of(std::string_view name, const Contents& contents) {
  if (!may_have_known_format(name)) return Wholeness::unknown;
  if (contents.size == 0) return precedes_marker(name) || name.ends_with(".npz") ? Wholeness::cut : Wholeness::unknown;
  if (name.ends_with(".safetensors")) return check_safetensors(contents);
  const Bytes start = contents.slice(0, kZipStart.size());
  if (text_of(start) == "\x89HDF") return check_hdf5(contents);
  if (text_of(start) == kZipStart) return check_zip(contents);
  return text_of(start) == kGgufStart ? check_gguf(contents) : Wholeness::unknown;
}

Wholeness wholeness_of_json(const Contents& contents) {
  const std::optional<Json> parsed = parse_json(contents);
  if (!parsed) return Wholeness::unknown;
  return parsed->is_discarded() ? Wholeness::cut : Wholeness::whole;
}

bool may_record_best(std::string_view name) { return name == kTrainerState || name.ends_with(".ckpt"); }

std::vector<std::string> best_recorded_in(std::string_view name, const Contents& contents) {
  std::vector<std::string> best;
  if (name != kTrainerState) {
    const Bytes pickle = pickle_in(contents);
    for (const std::string_view path : best_paths_in(pickle)) best.push_back(end_of_path(path));
    best.resize(std::min(best.size(), Save::kMostBest));
    return best;
  }
  const std::optional<Json> state = parse_json(contents);
  if (!state || state->is_discarded()) return {""};
  const auto path = state->find(std::string(kBestKey));
  if (path != state->end() && path->is_string()) best.push_back(end_of_path(path->get_ref<const std::string&>()));
  return best;
}

std::string name_in_pointer(const Contents& contents) {
  const Bytes bytes = contents.size <= kMostPointerBytes ? contents.slice(0, kMostPathBytes) : Bytes();
  // TensorFlow quotes a path, and DeepSpeed writes a bare name.
  std::string_view line = text_of(bytes).substr(0, text_of(bytes).find_first_of("\r\n"));
  line.remove_prefix(line.find('"') + 1);
  line = line.substr(0, line.find('"'));
  return printable(
      fs::name_of(end_of_path(line.substr(0, line.find_last_not_of(" \t") + 1))).substr(0, kMostPointedName));
}

}  // namespace ptx::checkpoint
