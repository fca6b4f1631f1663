// Slips and pasted text, in words that the parser has already told apart. Nothing in this folder does I/O.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ptx/ptx.hpp"

namespace ptx::cli {

using Words = std::vector<std::string>;
using Notices = std::vector<Notice>;

/// Where a command was typed. By default, that is an empty disk.
struct Surroundings {
  std::string home;
  std::function<bool(const std::string&)> has = [](const std::string& /*path*/) { return false; };
  /// These two do what the shells of Windows leave undone.
  std::function<std::string(const std::string&)> with_slashes = [](const std::string& path) { return path; };
  std::function<Words(const std::string&)> expand_wildcards = [](const std::string& path) { return Words{path}; };
};

/// The choice that `word` alone starts, or else one that a few keys set apart from it, or "". Case does not count.
std::string nearest(std::string_view word, const Words& choices);

/// Whether the word starts with SCHEME://.
bool is_address(std::string_view word);
/// Whether the word may be a web address that lacks its https://.
bool lacks_scheme(std::string_view word);
/// The address that `word` can only have been meant as, or else `word`. `streams` is whether the command can use a
/// plain stream. Throws ErrorKind::usage for a web page, and for a store that is respelled when the command `deletes`.
std::string meant_address(const std::string& word, bool streams, bool deletes, const Surroundings& here,
                          Notices& notices);

/// Expands the ~ that a shell leaves alone after = and in quotes.
std::string with_home(const std::string& path, const Surroundings& here, Notices& notices);
/// Warns if the globs of `flag` seem to be a list, or to have been expanded by the shell into some of `paths`.
void check_globs(std::string_view flag, const Words& globs, const Words& paths, const Surroundings& here,
                 Notices& notices);
/// Warns of a value of -o that was hardly meant as a local folder.
void check_output(const std::string& folder, Notices& notices);

bool is_code(std::string_view text);
/// `message` with CODE or URL in place of each of the `typed` words that may be a secret.
std::string masked(std::string message, const Words& typed);
/// One word, masked and quoted for a message.
std::string named(const std::string& word);

}  // namespace ptx::cli
