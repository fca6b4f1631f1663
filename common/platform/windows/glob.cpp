#include "common/platform/windows/glob.hpp"

#include <optional>

namespace ptx::platform {
namespace {

/// Removes one letter, with the backslash that may stand before it.
unsigned char take_letter(std::string_view& glob) {
  if (glob.size() > 1 && glob.front() == '\\') glob.remove_prefix(1);
  const auto letter = static_cast<unsigned char>(glob.front());
  glob.remove_prefix(1);
  return letter;
}

/// Removes a [set] and returns whether it takes `letter`. Removes nothing if the set never ends.
std::optional<bool> take_set(std::string_view& glob, unsigned char letter) {
  std::string_view rest = glob.substr(1);
  const bool is_negated = rest.starts_with('!') || rest.starts_with('^');
  if (is_negated) rest.remove_prefix(1);
  bool has_letter = false;
  while (!rest.empty()) {
    const unsigned char first = take_letter(rest);
    unsigned char last = first;
    if (rest.size() > 1 && rest.front() == '-' && rest[1] != ']') {
      rest.remove_prefix(1);
      last = take_letter(rest);
    }
    has_letter = has_letter || (first <= letter && letter <= last);
    if (!rest.starts_with(']')) continue;
    glob = rest.substr(1);
    return has_letter != is_negated;
  }
  return std::nullopt;
}

/// Removes what stands for one letter, and returns whether it takes this one.
bool take_one(std::string_view& glob, unsigned char letter) {
  if (glob.empty()) return false;
  if (const std::optional<bool> taken = glob.front() == '[' ? take_set(glob, letter) : std::nullopt) return *taken;
  const bool takes_any = glob.front() == '?';
  return take_letter(glob) == letter || takes_any;
}

}  // namespace

bool glob_matches(std::string_view glob, std::string_view name) {
  // After a mismatch, only the last star has to take one more letter.
  std::optional<std::string_view> after_star;
  std::string_view not_taken_by_star;
  while (!name.empty()) {
    if (glob.starts_with('*')) {
      glob.remove_prefix(1);
      after_star = glob;
      not_taken_by_star = name;
    } else if (take_one(glob, static_cast<unsigned char>(name.front()))) {
      name.remove_prefix(1);
    } else if (after_star) {
      glob = *after_star;
      not_taken_by_star.remove_prefix(1);
      name = not_taken_by_star;
    } else {
      return false;
    }
  }
  return glob.find_first_not_of('*') == std::string_view::npos;
}

}  // namespace ptx::platform
