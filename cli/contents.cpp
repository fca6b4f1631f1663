#include "cli/contents.hpp"

#include <algorithm>
#include <cmath>
#include <locale>
#include <map>
#include <sstream>
#include <utility>

#include "cli/progress_line.hpp"
#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/platform/calendar.hpp"

namespace ptx::cli {
namespace {

constexpr std::size_t kSizeWidth = 8;

std::string spaces_for(std::string_view text, std::size_t width) {
  return std::string(width - std::min(width, columns_of(text)), ' ');
}

std::string size_of(std::uint64_t bytes) { return spaces_for(format_size(bytes), kSizeWidth) + format_size(bytes); }

std::string size_and_time(std::uint64_t bytes, std::chrono::system_clock::time_point time) {
  const bool is_known = std::chrono::system_clock::to_time_t(time) != 0;
  const std::string date = is_known ? platform::format_time(time, "%Y-%m-%d %H:%M", platform::Zone::local) : "";
  return cat(size_of(bytes), "  ", date, spaces_for(date, 16));
}

std::string marks_of(const Checkpoint& checkpoint) {
  if (checkpoint.unfinished) return "unfinished";
  if (checkpoint.latest) return checkpoint.best ? "latest, best" : "latest";
  return checkpoint.best ? "best" : "";
}

/// The one by which the trainer chooses its best, or else its loss.
std::string metric_of(const Checkpoint& checkpoint) {
  for (const std::string& name : std::vector<std::string>{checkpoint.main_metric, "eval_loss", "val_loss", "loss"}) {
    const auto metric = std::ranges::find(checkpoint.metrics, name, &Metric::name);
    if (metric == checkpoint.metrics.end()) continue;
    std::ostringstream number;
    number.imbue(std::locale::classic());
    number << metric->value;
    return cat(printable(name), ' ', std::isnan(metric->value) ? "NaN" : number.str());
  }
  return "";
}

std::string step_of(const Checkpoint& checkpoint) { return checkpoint.step ? cat("step ", *checkpoint.step) : ""; }

std::string heading_of(const Checkpoint& checkpoint) {
  const std::string branch = checkpoint.branch == 0 ? "" : cat("  branch ", checkpoint.branch);
  return cat(printable(fs::parent_of(checkpoint.path)), '/', branch, '\n');
}

/// A line for each row, with two spaces between its columns. An empty column takes no room.
std::vector<std::string> line_up(const std::vector<std::vector<std::string>>& rows) {
  std::map<std::size_t, std::size_t> widths;
  for (const std::vector<std::string>& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], columns_of(row[i]));
  }
  std::vector<std::string> lines;
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (widths[i] != 0) line += row[i] + spaces_for(row[i], widths[i] + 2);
    }
    lines.push_back(line.substr(0, line.find_last_not_of(' ') + 1) + '\n');
  }
  return lines;
}

}  // namespace

std::string checkpoint_table(const Contents& contents) {
  std::vector<Checkpoint> checkpoints = contents.checkpoints;
  for (auto run = checkpoints.begin(); run != checkpoints.end();) {
    const auto end = std::find_if(run, checkpoints.end(), [&](const Checkpoint& other) {
      return fs::parent_of(other.path) != fs::parent_of(run->path);
    });
    std::stable_sort(run, end, [](const Checkpoint& a, const Checkpoint& b) { return a.branch < b.branch; });
    run = end;
  }
  std::vector<std::vector<std::string>> rows;
  rows.reserve(checkpoints.size());
  for (const Checkpoint& checkpoint : checkpoints) {
    rows.push_back({printable(fs::name_of(checkpoint.path)), step_of(checkpoint),
                    size_and_time(checkpoint.bytes, checkpoint.time), metric_of(checkpoint), marks_of(checkpoint)});
  }
  const std::vector<std::string> lines = line_up(rows);
  std::string table;
  std::string last_heading = heading_of({});
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::string heading = heading_of(checkpoints[i]);
    if (std::exchange(last_heading, heading) != heading) table += heading;
    table += "  " + lines[i];
  }
  return table;
}

std::string run_table(const Contents& contents) {
  struct RunSummary {
    std::size_t saves = 0;
    std::uint64_t bytes = 0;
    std::string last;
    std::string best;
  };
  std::map<std::string_view, RunSummary> runs;
  for (const Checkpoint& checkpoint : contents.checkpoints) {
    RunSummary& run = runs[fs::parent_of(checkpoint.path)];
    ++run.saves;
    run.bytes += checkpoint.bytes;
    if (checkpoint.latest) run.last = step_of(checkpoint);
    if (checkpoint.best && run.best.empty()) run.best = metric_of(checkpoint);
  }
  if (runs.size() < 2) return "";
  std::vector<std::vector<std::string>> rows;
  rows.reserve(runs.size());
  for (const auto& [folder, run] : runs) {
    rows.push_back({printable(folder), count_of(run.saves, "save"), size_of(run.bytes), run.last,
                    run.best.empty() ? "" : "best " + run.best});
  }
  std::string table = "\n";
  for (const std::string& line : line_up(rows)) table += line;
  return table;
}

std::string file_table(const Contents& contents) {
  std::string table;
  for (const ListedFile& file : contents.files) {
    table += cat("  ", size_and_time(file.size, file.time), "  ", printable(file.path), file.reason.empty() ? "" : ": ",
                 file.reason, '\n');
  }
  return table;
}

}  // namespace ptx::cli
