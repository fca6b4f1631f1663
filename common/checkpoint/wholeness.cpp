#include "common/checkpoint/wholeness.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "common/base/little_endian.hpp"
#include "common/checkpoint/formats.hpp"
#include "common/checkpoint/layout.hpp"
#include "common/checkpoint/name_patterns.hpp"
#include "common/checkpoint/pickle_names.hpp"
#include "common/fs/path.hpp"
#include "common/model/limits.hpp"

namespace ptx::checkpoint {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kMostPointedName = 255;

/// Python writes NaN and Infinity, which JSON lacks, whenever a loss or a gradient norm overflows. Each becomes `[]`.
Bytes read_python_json(const ByteSource& contents) {
  Bytes bytes = contents.slice(0, kMostJsonBytes);
  const std::string_view text = text_of(bytes);
  bool is_in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') is_in_string = !is_in_string;
    if (text[at] == '\\') ++at;
    if (is_in_string || at == text.size()) continue;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (text[at] != word.front() || !text.substr(at).starts_with(word)) continue;
      std::fill_n(&bytes[at], word.size(), ' ');
      bytes[at] = '[';
      bytes[at + 1] = ']';
    }
  }
  return bytes;
}

/// The superblock says where the file ends and, until the writer closes it, that it is open.
Wholeness check_hdf5(const ByteSource& contents) {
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

/// Keeps only the values at the top, since the rest is mostly the log of every step. `take` gets each object of a list
/// there, with the values that came before the list. Nothing if it is past a limit.
std::optional<Json> parse_json(const ByteSource& contents,
                               const std::function<void(const Json& line, const Json& top)>& take = nullptr) {
  struct TooDeep : std::exception {};
  using Event = Json::parse_event_t;
  Json top = Json::object();
  std::string key;
  const auto sift = [&](int depth, Event event, const Json& parsed) {
    if (depth > kMostJsonDepth) throw TooDeep();
    if (depth == 1 && event == Event::key) key = parsed;
    if (depth == 1 && event == Event::value && (key.starts_with("best_") || key == "global_step")) top[key] = parsed;
    if (depth == 2 && event == Event::object_end && take) take(parsed, top);
    const bool is_in_log = take && key == "log_history" && depth <= 4 && (depth != 2 || event == Event::object_start);
    return (depth == 0 && event != Event::array_start) || is_in_log;
  };
  try {
    if (contents.size > kMostJsonBytes) return std::nullopt;
    const Bytes bytes = read_python_json(contents);
    const Json parsed = Json::parse(text_of(bytes), sift, false);
    return parsed.is_discarded() ? parsed : top;
  } catch (const TooDeep&) {
    return std::nullopt;
  }
}

/// The Trainer does not record the name of its best metric, so that goes by the value.
void note_logged(const Json& line, const Json& top, Recorded& recorded) {
  static const NamePatterns bookkeeping = "step *_runtime *_per_second total_flos";
  if (top.contains("global_step") && line.value("step", Json()) > top["global_step"]) return;
  for (const auto& item : line.items()) {
    const std::string& name = item.key();
    const Json& value = item.value();
    if (!(value.is_number() || value == Json::array()) || name.size() > Save::kMostLabelBytes ||
        bookkeeping.match(name))
      continue;
    std::erase_if(recorded.metrics, [&](const Metric& metric) { return metric.name == name; });
    if (recorded.metrics.size() == Save::kMostMetrics) recorded.metrics.erase(recorded.metrics.begin());
    recorded.metrics.push_back({name, value.is_number() ? value.get<double>() : std::nan("")});
    if (name.starts_with("eval_") && value == top.value("best_metric", Json())) recorded.main_metric = name;
  }
}

}  // namespace

std::string end_of_path(std::string_view recorded) {
  std::string path(recorded.substr(recorded.size() - std::min(recorded.size(), kMostNameBytes)));
  std::replace(path.begin(), path.end(), '\\', '/');
  path = fs::normalised(path);
  const std::size_t above = fs::parent_of(fs::parent_of(fs::parent_of(path))).size();
  return path.substr(above == 0 ? 0 : above + 1);
}

Bytes ByteSource::slice(std::uint64_t offset, std::uint64_t most) const {
  Bytes bytes(std::min(most, size - std::min(size, offset)));
  if (!bytes.empty()) read(offset, bytes);
  return bytes;
}

bool may_have_known_format(std::string_view name) {
  return holds_tensors(name) || name.ends_with(".npz") || name.ends_with(".bin");
}

Wholeness wholeness_of(std::string_view name, const ByteSource& contents) {
  if (!may_have_known_format(name)) return Wholeness::unknown;
  if (contents.size == 0) return precedes_marker(name) || name.ends_with(".npz") ? Wholeness::cut : Wholeness::unknown;
  if (name.ends_with(".safetensors")) return check_safetensors(contents);
  const Bytes start = contents.slice(0, kZipStart.size());
  if (text_of(start) == "\x89HDF") return check_hdf5(contents);
  if (text_of(start) == kZipStart) return check_zip(contents);
  return text_of(start) == kGgufStart ? check_gguf(contents) : Wholeness::unknown;
}

Wholeness wholeness_of_json(const ByteSource& contents) {
  const std::optional<Json> parsed = parse_json(contents);
  if (!parsed) return Wholeness::unknown;
  return parsed->is_discarded() ? Wholeness::cut : Wholeness::whole;
}

void Recorded::add_to(Save& row) const {
  if (row.best.empty()) row.best = best;
  if (row.metrics.empty()) row.metrics = metrics;
  if (row.main_metric.empty()) row.main_metric = main_metric;
}

bool may_record_best(std::string_view name) { return name == kTrainerState || name.ends_with(".ckpt"); }

Recorded recorded_in(std::string_view name, const ByteSource& contents) {
  Recorded recorded;
  if (name != kTrainerState) {
    const Bytes pickle = pickle_in(contents);
    for (const std::string_view path : best_paths_in(pickle)) recorded.best.push_back(end_of_path(path));
    recorded.best.resize(std::min(recorded.best.size(), Save::kMostBest));
    return recorded;
  }
  const std::optional<Json> state =
      parse_json(contents, [&](const Json& line, const Json& top) { note_logged(line, top, recorded); });
  if (!state || state->is_discarded()) return {.best = {""}};
  const Json path = state->value("best_model_checkpoint", Json());
  if (path.is_string()) recorded.best.push_back(end_of_path(path.get_ref<const std::string&>()));
  return recorded;
}

std::string name_in_pointer(const ByteSource& contents) {
  const Bytes bytes = contents.size <= kMostPointerBytes ? contents.slice(0, kMostPathBytes) : Bytes();
  // TensorFlow quotes a path, and DeepSpeed writes a bare name.
  std::string_view line = text_of(bytes).substr(0, text_of(bytes).find_first_of("\r\n"));
  line.remove_prefix(line.find('"') + 1);
  line = line.substr(0, line.find('"'));
  return printable(
      fs::name_of(end_of_path(line.substr(0, line.find_last_not_of(" \t") + 1))).substr(0, kMostPointedName));
}

}  // namespace ptx::checkpoint
