#include "sender/source/trainer.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <nlohmann/json.hpp>

#include "common/base/text.hpp"
#include "common/fs/file.hpp"
#include "common/fs/path.hpp"

namespace ptx::sender {
namespace {

constexpr std::size_t kMostStateBytes = 256 * kMiB;

/// Python writes NaN and Infinity, which JSON lacks, whenever a loss or a gradient norm overflows.
std::string read_python_json(const std::string& path) {
  std::string text = fs::File::open_to_read(path).read_all(kMostStateBytes);
  for (const std::string_view word : {"NaN", "Infinity"}) {
    for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at)) {
      text.replace(at, word.size(), word.size(), '1');
    }
  }
  return text;
}

}  // namespace

std::optional<std::uint64_t> checkpoint_step(std::string_view name) {
  constexpr std::string_view kPrefix = "checkpoint-";
  if (!name.starts_with(kPrefix)) return std::nullopt;
  std::uint64_t step = 0;
  const char* end = name.data() + name.size();
  const auto [stopped_at, error] = std::from_chars(name.data() + kPrefix.size(), end, step);
  return error == std::errc() && stopped_at == end ? std::optional(step) : std::nullopt;
}

bool is_temporary(std::string_view name) {
  static constexpr auto kStarts = std::to_array<std::string_view>({".tmp", "tmp-checkpoint-", ".nfs", ".fuse_hidden"});
  static constexpr auto kEndings =
      std::to_array<std::string_view>({".tmp", ".temp", ".part", ".partial", ".incomplete", ".swp", "~"});
  static constexpr auto kMiddles = std::to_array<std::string_view>({".tempstate", ".orbax-checkpoint-tmp"});
  return std::any_of(kStarts.begin(), kStarts.end(), [&](std::string_view start) { return name.starts_with(start); }) ||
         std::any_of(kEndings.begin(), kEndings.end(),
                     [&](std::string_view ending) { return name.ends_with(ending); }) ||
         std::any_of(kMiddles.begin(), kMiddles.end(),
                     [&](std::string_view part) { return name.find(part) != std::string_view::npos; });
}

Readiness readiness_of(const std::string& folder, const std::string& ready_file) {
  if (ready_file.empty()) return Readiness::finished;
  const std::string path = fs::join(folder, ready_file);
  try {
    if (!fs::status_of(path)) return Readiness::no_ready_file;
    const bool parses = !ready_file.ends_with(".json") || nlohmann::json::accept(read_python_json(path));
    return parses ? Readiness::finished : Readiness::does_not_parse;
  } catch (const fs::SystemError& error) {
    if (!error.is_absence()) throw;
    return Readiness::no_ready_file;
  }
}

std::string best_checkpoint(const std::string& folder) {
  using Json = nlohmann::json;
  static constexpr std::string_view kKey = "best_model_checkpoint";
  const std::string path = fs::join(folder, kTrainerState);
  if (!fs::status_of(path)) return "";
  // The rest is mostly the log of every step, which need not be held in memory.
  const auto only_best = [](int depth, Json::parse_event_t event, const Json& parsed) {
    return event != Json::parse_event_t::key || (depth == 1 && parsed.get_ref<const std::string&>() == kKey);
  };
  const Json state = Json::parse(read_python_json(path), only_best, false);
  const auto best = state.find(std::string(kKey));
  if (best == state.end() || !best->is_string()) return "";
  const std::string_view recorded = best->get_ref<const std::string&>();
  return std::string(fs::name_of(recorded.substr(0, recorded.find_last_not_of('/') + 1)));
}

}  // namespace ptx::sender
