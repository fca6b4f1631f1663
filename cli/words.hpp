// The names of the library's enumerators, as both kinds of output spell them. They are part of the JSON contract.
#pragma once

#include <array>
#include <string_view>

#include "ptx/ptx.hpp"

namespace ptx::cli {

template <typename Enum, typename... Words>
std::string_view pick_word(Enum value, Words... words) {
  return std::array<std::string_view, sizeof...(words)>{words...}.at(static_cast<std::size_t>(value));
}

inline std::string_view word_for(Activity activity) {
  return pick_word(activity, "waiting", "checking", "moving", "reconnecting", "watching");
}

inline std::string_view word_for(FileStatus status) {
  return pick_word(status, "delivered", "identical", "missing", "different", "undelivered", "removed");
}

inline std::string_view word_for(Use use) { return pick_word(use, "loading", "resuming"); }

inline std::string_view word_for(Severity severity) { return pick_word(severity, "detail", "note", "warning"); }

inline std::string_view word_for(ErrorKind kind) {
  return pick_word(kind, "usage", "storage", "remote", "link", "cancelled");
}

}  // namespace ptx::cli
