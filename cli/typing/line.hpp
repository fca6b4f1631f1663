// A command line taken apart, with what has been found wrong in it. Nothing in this folder does I/O.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ptx/ptx.hpp"

namespace ptx::cli {

using Words = std::vector<std::string>;

struct Flag {
  Words names;             ///< With their dashes, the long ones first.
  std::string value_type;  ///< As --help shows it, such as GLOB. Empty for a switch.
};

/// The flags of each command.
using Grammar = std::map<std::string, std::vector<Flag>, std::less<>>;

const Flag* find_flag(const std::vector<Flag>& flags, std::string_view name);

enum class Found { nothing, file, folder };

/// Where a command was typed.
struct Surroundings {
  std::string home;
  std::string working_folder;
  bool has_code = false;  ///< PTX_CODE is set.
  std::function<Found(const std::string& path)> find;
  std::function<Words(const std::string& folder)> names_in;
  /// What the shells of Windows leave undone. See common/platform/paths.hpp.
  std::function<std::string(std::string_view path)> with_slashes = [](std::string_view path) {
    return std::string(path);
  };
  std::function<Words(const std::string& path)> expand_wildcards = [](const std::string& path) { return Words{path}; };

  [[nodiscard]] bool has(const std::string& path) const { return find(path) != Found::nothing; }
};

/// A flag with its value, or an operand.
struct Term {
  std::string flag;                 ///< Empty for an operand.
  std::optional<std::string> text;  ///< Empty for a switch.
  std::string value_type;           ///< Of the flag.

  static Term operand(std::string text) { return {.text = std::move(text)}; }
};

struct Notice {
  Severity severity;
  std::string text;
};

struct Line {
  std::string command;
  std::vector<Term> terms;
  Words faults;  ///< What was wrong as typed, and is right in `command` and `terms`. A line with faults never runs.
  std::vector<Notice> notices;

  /// Places in `terms`.
  [[nodiscard]] std::vector<std::size_t> operands() const;
  [[nodiscard]] const std::string& text_at(std::size_t place) const;
  [[nodiscard]] bool has_flag(std::string_view name) const;
  /// Whether the term before this place is a flag with a glob.
  [[nodiscard]] bool follows_glob(std::size_t place) const;
  /// Makes the operand at such a place one more use of that flag.
  void repeat_glob_flag(std::size_t place);
  void erase(std::size_t place, std::size_t count = 1);
  void blame(std::string fault);

  /// For the parser.
  [[nodiscard]] Words words() const;
  /// For a person to paste. A secret is replaced as by masked().
  [[nodiscard]] std::string shown() const;
};

/// By the parser's rule, to which "-", "-5" and "---" are operands.
bool looks_like_flag(std::string_view word);
bool has_wildcard(std::string_view word);
bool is_code(std::string_view text);
/// Also true of a code with a typo, and of text that holds one.
bool resembles_code(std::string_view text);
/// CODE or URL in place of a word that may be a secret.
std::string masked(std::string_view word);
/// masked(), and quoted for a message.
std::string named(std::string_view word);

/// For a slip that no corrected line is known for. Throws ErrorKind::usage.
[[noreturn]] void refuse(const std::string& message);

}  // namespace ptx::cli
