#include "cli/progress_line.hpp"

#include <algorithm>

#include "cli/words.hpp"
#include "common/base/text.hpp"

namespace ptx::cli {
namespace {

constexpr std::string_view kEllipsis = "...";

/// A character counts at its first byte. Those of three bytes or more may be double width.
std::size_t columns_at(std::uint8_t byte) {
  if (byte >= 0xE0) return 2;
  return byte < 0x80 || byte >= 0xC0 ? 1 : 0;
}

std::string keep_start(std::string_view text, std::size_t width) {
  if (columns_of(text) <= width) return std::string(text);
  if (width < kEllipsis.size()) return "";
  std::size_t end = 0;
  for (std::size_t used = kEllipsis.size(); (used += columns_at(text[end])) <= width;) ++end;
  return cat(text.substr(0, end), kEllipsis);
}

std::string keep_end(std::string_view text, std::size_t width) {
  if (columns_of(text) <= width) return std::string(text);
  if (width < kEllipsis.size()) return "";
  std::size_t columns = columns_of(text) + kEllipsis.size();
  while (!text.empty() && (columns > width || columns_at(text.front()) == 0)) {
    columns -= columns_at(text.front());
    text.remove_prefix(1);
  }
  return cat(kEllipsis, text);
}

std::string position(const Progress& progress) {
  if (progress.bytes_total == 0) return progress.bytes_moved == 0 ? "" : cat(format_size(progress.bytes_moved), "  ");
  const double share = static_cast<double>(progress.bytes_done) / static_cast<double>(progress.bytes_total);
  const std::string percent = cat(static_cast<int>(100 * share), '%');
  return cat(std::string(4 - percent.size(), ' '), percent, "  ", format_size(progress.bytes_done), " of ",
             format_size(progress.bytes_total), "  ");
}

}  // namespace

std::size_t columns_of(std::string_view text) {
  std::size_t columns = 0;
  for (const std::uint8_t byte : bytes_of(text)) columns += columns_at(byte);
  return columns;
}

std::string progress_line(const Progress& progress, std::size_t width) {
  std::string line = position(progress);
  if (progress.activity == Activity::moving) {
    line += cat(format_size(static_cast<std::uint64_t>(progress.bytes_per_second)), "/s  ");
    if (progress.time_left) line += cat("ETA ", format_duration(*progress.time_left), "  ");
  } else if (progress.activity == Activity::checking) {
    line += "checking  ";
  } else {
    // Such a reason goes on from the activity's word.
    const char* joint = progress.reason.empty() || code_name(progress.code).starts_with("awaiting_") ? " " : ": ";
    return keep_start(cat(line, word_for(progress.activity), joint, progress.reason), width);
  }
  return keep_start(line + keep_end(printable(progress.file), width - std::min(width, line.size())), width);
}

}  // namespace ptx::cli
