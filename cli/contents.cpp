#include "cli/contents.hpp"

#include <algorithm>
#include <utility>

#include "cli/progress_line.hpp"
#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/platform/calendar.hpp"

namespace ptx::cli {
namespace {

constexpr std::size_t kSizeWidth = 10;

std::string spaces_for(std::string_view text, std::size_t width) {
  return std::string(width - std::min(width, columns_of(text)), ' ');
}

std::string size_and_time(std::uint64_t bytes, std::chrono::system_clock::time_point time) {
  const bool is_known = std::chrono::system_clock::to_time_t(time) != 0;
  const std::string date = is_known ? platform::format_time(time, "%Y-%m-%d %H:%M", platform::Zone::local) : "";
  return cat(spaces_for(format_size(bytes), kSizeWidth), format_size(bytes), "  ", date, spaces_for(date, 16));
}

std::string marks_of(const Checkpoint& checkpoint) {
  if (checkpoint.unfinished) return "  unfinished";
  if (checkpoint.latest) return checkpoint.best ? "  latest, best" : "  latest";
  return checkpoint.best ? "  best" : "";
}

}  // namespace

std::string checkpoint_table(const Contents& contents) {
  const auto name_of = [](const Checkpoint& checkpoint) { return printable(fs::name_of(checkpoint.path)); };
  const auto step_of = [](const Checkpoint& checkpoint) {
    return checkpoint.step ? cat("step ", *checkpoint.step) : "";
  };
  std::size_t name_width = 0;
  std::size_t step_width = 0;
  for (const Checkpoint& checkpoint : contents.checkpoints) {
    name_width = std::max(name_width, columns_of(name_of(checkpoint)));
    step_width = std::max(step_width, step_of(checkpoint).size());
  }
  std::string table;
  std::string_view run;
  for (const Checkpoint& checkpoint : contents.checkpoints) {
    if (std::exchange(run, fs::parent_of(checkpoint.path)) != fs::parent_of(checkpoint.path))
      table += cat(printable(run), "/\n");
    table += cat("  ", name_of(checkpoint), spaces_for(name_of(checkpoint), name_width + 2), step_of(checkpoint),
                 spaces_for(step_of(checkpoint), step_width), size_and_time(checkpoint.bytes, checkpoint.time),
                 marks_of(checkpoint), '\n');
  }
  return table;
}

std::string file_table(const Contents& contents) {
  std::string table;
  for (const ListedFile& file : contents.files) {
    table += cat(size_and_time(file.size, file.time), "  ", printable(file.path), file.reason.empty() ? "" : ": ",
                 file.reason, '\n');
  }
  return table;
}

}  // namespace ptx::cli
