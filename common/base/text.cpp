#include "common/base/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace ptx {
namespace {

struct CodePoint {
  char32_t value = 0;
  std::size_t length = 0;  ///< 0 where the text does not start with valid UTF-8.
};

CodePoint first_code_point(std::string_view text) {
  const auto lead = static_cast<std::uint8_t>(text.front());
  if (lead < 0x80) return {lead, 1};
  if (lead < 0xC0 || lead > 0xF4) return {};
  const std::size_t length = 2U + (lead >= 0xE0 ? 1U : 0U) + (lead >= 0xF0 ? 1U : 0U);
  if (text.size() < length) return {};
  char32_t value = lead & (0x7FU >> length);
  for (const std::uint8_t next : bytes_of(text.substr(1, length - 1))) {
    if ((next & 0xC0U) != 0x80) return {};
    value = (value << 6U) | (next & 0x3FU);
  }
  constexpr std::array<char32_t, 5> kSmallestOfLength{0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = value >= 0xD800 && value <= 0xDFFF;
  if (value < kSmallestOfLength.at(length) || value > 0x10FFFF || surrogate) return {};
  return {value, length};
}

/// Control characters, line separators, and the marks that reorder the text around them.
bool steers_a_terminal(char32_t c) {
  if (c == 0x061C || c == 0x200E || c == 0x200F) return true;
  return c < 0x20 || (c >= 0x7F && c <= 0x9F) || (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Removes the leading digits of `text`, and returns them without their leading zeros.
std::string_view take_number(std::string_view& text) {
  std::string_view digits = text.substr(0, std::find_if_not(text.begin(), text.end(), is_digit) - text.begin());
  text.remove_prefix(digits.size());
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
  return digits;
}

std::string two_digits(std::int64_t value) { return cat(value < 10 ? "0" : "", value); }

}  // namespace

std::string printable(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const CodePoint point = first_code_point(bytes);
    const std::string_view piece = bytes.substr(0, std::max<std::size_t>(point.length, 1));
    bytes.remove_prefix(piece.size());
    if (point.length != 0 && !steers_a_terminal(point.value)) {
      text += piece;
    } else if (piece == "\n") {
      text += "\\n";
    } else if (piece == "\r") {
      text += "\\r";
    } else {
      for (const std::uint8_t byte : bytes_of(piece)) text += "\\x" + to_hex({&byte, 1});
    }
  }
  return text;
}

std::size_t utf8_letter_size(std::string_view bytes) { return first_code_point(bytes).length; }

bool is_utf8(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t length = first_code_point(bytes).length;
    if (length == 0) return false;
    bytes.remove_prefix(length);
  }
  return true;
}

std::string quote(std::string_view bytes) { return cat('\'', printable(bytes), '\''); }

std::string shell_word(std::string_view word) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:@%+";
  const bool is_plain =
      !word.empty() && word.front() != '@' && word.find_first_not_of(kPlain) == std::string_view::npos;
  if (is_plain) return std::string(word);
  // PowerShell takes curly quotes for straight ones.
  static constexpr auto kActive =
      std::to_array<std::string_view>({"\"", "$", "`", "\\", "!", "\u201C", "\u201D", "\u201E"});
  const auto is_there = [&](std::string_view mark) { return word.find(mark) != std::string_view::npos; };
  if (std::none_of(kActive.begin(), kActive.end(), is_there)) return cat('"', word, '"');
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

std::string ascii_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string to_hex(ByteView bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  hex.reserve(2 * bytes.size());
  for (const std::uint8_t byte : bytes) {
    hex += kDigits[byte >> 4U];
    hex += kDigits[byte & 0xFU];
  }
  return hex;
}

std::optional<Bytes> from_hex(std::string_view text) {
  if (text.size() % 2 != 0 || text.find_first_not_of("0123456789abcdef") != std::string_view::npos) return std::nullopt;
  Bytes bytes(text.size() / 2);
  for (std::size_t i = 0; i < bytes.size(); ++i) std::from_chars(&text[2 * i], &text[2 * i] + 2, bytes[i], 16);
  return bytes;
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < 1000) return cat(bytes, " B");
  constexpr std::array kUnits{"kB", "MB", "GB", "TB", "PB", "EB"};
  double value = static_cast<double>(bytes) / 1000;
  std::size_t unit = 0;
  for (; value >= 999.95; ++unit) value /= 1000;
  const std::int64_t tenths = std::llround(value * 10);
  return cat(tenths / 10, '.', tenths % 10, ' ', kUnits.at(unit));
}

std::string format_duration(std::chrono::seconds duration) {
  const std::int64_t seconds = duration.count();
  if (seconds < 60) return cat(seconds, 's');
  if (seconds < 3600) return cat(seconds / 60, 'm', two_digits(seconds % 60), 's');
  return cat(seconds / 3600, 'h', two_digits(seconds / 60 % 60), 'm');
}

std::string count_of(std::uint64_t count, std::string_view noun) {
  return cat(count, ' ', noun, count == 1 ? "" : "s");
}

bool natural_less(std::string_view a, std::string_view b) {
  // What the two share decides nothing, apart from a number that it ends in.
  std::size_t shared = std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
  while (shared != 0 && is_digit(a[shared - 1])) --shared;
  std::string_view rest_a = a.substr(shared);
  std::string_view rest_b = b.substr(shared);
  while (!rest_a.empty() && !rest_b.empty()) {
    if (is_digit(rest_a.front()) && is_digit(rest_b.front())) {
      const std::string_view number_a = take_number(rest_a);
      const std::string_view number_b = take_number(rest_b);
      if (number_a.size() != number_b.size()) return number_a.size() < number_b.size();
      if (number_a != number_b) return number_a < number_b;
    } else if (rest_a.front() != rest_b.front()) {
      return rest_a < rest_b;
    } else {
      rest_a.remove_prefix(1);
      rest_b.remove_prefix(1);
    }
  }
  return rest_a.empty() && rest_b.empty() ? a < b : rest_a.empty();
}

bool path_less(std::string_view a, std::string_view b) {
  const auto common = static_cast<std::size_t>(std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin());
  const std::size_t start = a.substr(0, common).rfind('/') + 1;
  const auto name_at_start = [&](std::string_view path) { return path.substr(start, path.find('/', start) - start); };
  if (name_at_start(a) == name_at_start(b)) return a.size() < b.size();
  return natural_less(name_at_start(a), name_at_start(b));
}

}  // namespace ptx
