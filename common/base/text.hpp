// Building messages for people.
#pragma once

#include <chrono>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/bytes.hpp"
#include "ptx/ptx.hpp"

namespace ptx {

namespace detail {
inline void append_piece(std::string& to, std::string_view piece) { to += piece; }
inline void append_piece(std::string& to, char piece) { to += piece; }
void append_piece(std::string& to, std::integral auto piece) { to += std::to_string(piece); }
}  // namespace detail

/// Joins strings and integers.
template <typename... Pieces>
std::string cat(const Pieces&... pieces) {
  std::string joined;
  (detail::append_piece(joined, pieces), ...);
  return joined;
}

bool is_utf8(std::string_view bytes);
/// Of the first letter, which must exist. 0 if it is not valid UTF-8.
std::size_t utf8_letter_size(std::string_view bytes);
/// printable(), in single quotes. Every path and every text from a peer enters a message this way or by printable().
std::string quote(std::string_view bytes);
/// One word for a POSIX shell, quoted only where it must be. Double quotes come first, since cmd knows no others.
std::string shell_word(std::string_view word);
std::string ascii_lower(std::string_view text);
std::string to_hex(ByteView bytes);
/// The reverse, for lower case only.
std::optional<Bytes> from_hex(std::string_view text);

/// "8.6 GB": powers of 1000, as disks and data plans count.
std::string format_size(std::uint64_t bytes);
/// "45s", "12m05s" or "3h20m".
std::string format_duration(std::chrono::seconds duration);
/// "1 file", "3 files".
std::string count_of(std::uint64_t count, std::string_view noun);

/// Orders runs of digits by value, so that checkpoint-500 comes before checkpoint-1000.
bool natural_less(std::string_view a, std::string_view b);
/// Puts folders before their contents, and the names in a folder in natural order.
bool path_less(std::string_view a, std::string_view b);

}  // namespace ptx
