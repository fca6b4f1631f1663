#include "common/checkpoint/wholeness.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/checkpoint/gguf.hpp"
#include "common/checkpoint/layout.hpp"
#include "common/checkpoint/little_endian.hpp"
#include "common/fs/path.hpp"

namespace ptx::checkpoint {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kZipStart = "PK\x03\x04";

/// A length, a JSON table of that length, then the tensors with no gap.
Wholeness check_safetensors(const Contents& contents) {
  constexpr std::size_t kLengthBytes = 8;
  const Bytes start = contents.slice(0, kLengthBytes + 1);
  if (start.size() <= kLengthBytes || start.back() != '{') return Wholeness::unknown;
  const std::uint64_t length = little_endian(start, 0, kLengthBytes);
  if (length > kMostHeaderBytes) return Wholeness::unknown;
  if (contents.size < kLengthBytes + length) return Wholeness::cut;

  std::uint64_t end = 0;
  bool in_offsets = false;
  const auto find_end = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (event == Json::parse_event_t::key) in_offsets = depth == 2 && parsed == "data_offsets";
    if (event != Json::parse_event_t::value) return depth <= 2;
    if (in_offsets && parsed.is_number_unsigned()) end = std::max(end, parsed.get<std::uint64_t>());
    return false;
  };
  const Bytes table = contents.slice(kLengthBytes, length);
  if (!Json::parse(text_of(table), find_end, false).is_object()) return Wholeness::unknown;
  const std::uint64_t data = contents.size - kLengthBytes - length;
  if (data < end) return Wholeness::cut;
  return data == end ? Wholeness::whole : Wholeness::unknown;
}

/// A zip's writer ends with a record that says where the directory just before it lies.
Wholeness check_zip(const Contents& contents) {
  constexpr std::string_view kEnd = "PK\x05\x06";
  constexpr std::string_view kLocator = "PK\x06\x07";
  constexpr std::size_t kEndBytes = 22;
  constexpr std::size_t kLocatorBytes = 20;
  constexpr std::size_t kZip64EndBytes = 56;
  constexpr std::uint64_t kTailBytes = kLocatorBytes + kEndBytes + 0xFFFF;
  const std::uint64_t tail_start = contents.size - std::min(contents.size, kTailBytes);
  const Bytes tail = contents.slice(tail_start, kTailBytes);
  const std::string_view text = text_of(tail);
  for (std::size_t at = text.find(kEnd); at != std::string_view::npos; at = text.find(kEnd, at + 1)) {
    if (tail.size() - at < kEndBytes) break;
    // The end of a zip that is stored inside this one gives other offsets.
    const bool is_zip64 = at >= kLocatorBytes && text.substr(at - kLocatorBytes).starts_with(kLocator);
    const std::uint64_t stated = is_zip64
                                     ? little_endian(tail, at - kLocatorBytes + 8, 8) + kZip64EndBytes + kLocatorBytes
                                     : little_endian(tail, at + 12, 4) + little_endian(tail, at + 16, 4);
    if (stated != tail_start + at) continue;
    const std::uint64_t end = at + kEndBytes + little_endian(tail, at + 20, 2);
    if (end <= tail.size()) return end == tail.size() ? Wholeness::whole : Wholeness::unknown;
  }
  return Wholeness::cut;
}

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
  return text_of(start) == "GGUF" ? check_gguf(contents) : Wholeness::unknown;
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
