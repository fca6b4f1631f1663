#include "cli/commands.hpp"

#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "common/base/text.hpp"
#include "common/fs/pipe.hpp"

namespace ptx::cli {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kMostLineBytes = 16 * kMiB;

[[noreturn]] void refuse(std::string_view fault) {
  throw Error(ErrorKind::usage, cat("a command cannot be read: ", printable(fault)));
}

std::uint64_t count_in(const Json& value) {
  if (!value.is_number_unsigned()) refuse("a step or a part is no whole number from 0");
  return value;
}

Saved saved_from(const Json& command) {
  const auto count = [&](const char* key, unsigned otherwise) {
    return static_cast<std::uint32_t>(
        std::min<std::uint64_t>(count_in(command.value(key, Json(otherwise))), UINT32_MAX));
  };
  Saved saved{.paths = command.at("paths").get<std::vector<std::string>>(),
              .main_metric = command.value("main_metric", ""),
              .best = command.value("best", std::vector<std::string>()),
              .part = {count("part", 0), count("parts", 1), command.value("attempt", "")}};
  if (const Json step = command.value("step", Json()); !step.is_null()) saved.step = count_in(step);
  for (const auto& [name, value] : command.value("metrics", Json::object_t()))
    saved.metrics.push_back({name, value.is_null() ? std::nan("") : value.get<double>()});
  return saved;
}

}  // namespace

Instruction parse_order(std::string_view line) {
  constexpr int kMostDepth = 2;
  if (line.size() > kMostLineBytes) refuse(cat("it is longer than ", format_size(kMostLineBytes)));
  try {
    const Json command = Json::parse(line, [](int depth, auto, auto&) { return depth <= kMostDepth; });
    const std::string name = command.at("command");
    if (name == "saved") return saved_from(command);
    if (name != "finish" && name != "cancel") refuse("choose from saved, finish or cancel");
    return name == "finish" ? Ending::finish : Ending::cancel;
  } catch (const Json::exception& error) {
    refuse(error.what());
  }
}

void for_each_line(const std::function<void(std::string_view)>& take) {
  const Stop never;
  std::string line;
  Bytes buffer(64 * kKiB);
  try {
    const fs::File input = fs::duplicate(0, "stdin");
    while (const std::size_t size = fs::read_some(input, buffer, never)) {
      for (const char letter : text_of(ByteView(buffer).first(size))) {
        if (letter == '\n') take(std::exchange(line, {}));
        if (letter != '\n' && line.size() <= kMostLineBytes) line += letter;
      }
    }
  } catch (const fs::SystemError&) {
    return;  // An input that fails has ended too.
  }
  if (!line.empty()) take(line);
}

}  // namespace ptx::cli
