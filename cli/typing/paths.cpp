#include <algorithm>

#include "cli/typing/addresses.hpp"
#include "cli/typing/nearest.hpp"
#include "cli/typing/operands.hpp"
#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/platform/paths.hpp"

namespace ptx::cli {
namespace {

constexpr std::string_view kFolderScheme = "file://";

std::string_view ending_of(std::string_view path) {
  const std::string_view name = fs::name_of(path);
  const std::size_t dot = name.rfind('.');
  return dot == std::string_view::npos || dot == 0 ? "" : name.substr(dot);
}

/// The path that exists if each missing component is replaced with the nearest name.
std::optional<std::string> nearest_path(std::string_view typed, const Surroundings& here) {
  std::string path = typed.starts_with('/') ? "/" : "";
  while (!typed.empty()) {
    std::optional<std::string> name(fs::take_component(typed));
    if (!here.has(fs::join(path, *name))) name = nearest(*name, here.names_in(path.empty() ? "." : path));
    if (!name) return std::nullopt;
    path = fs::join(path, *name);
  }
  return path.empty() ? std::nullopt : std::optional(path);
}

/// Joins the operands from `place` on, if the shell has split them from one path.
bool join_split_path(Line& line, std::size_t place, const Surroundings& here) {
  constexpr std::size_t kMostWords = 8;
  std::string joined = line.text_at(place);
  const std::size_t end = std::min(line.terms.size(), place + kMostWords);
  for (std::size_t next = place + 1; next < end && line.terms[next].flag.empty(); ++next) {
    joined += ' ' + line.text_at(next);
    if (!here.has(joined)) continue;
    line.blame(cat(named(joined), " has a space in it, so it needs quotes"));
    line.terms[place].text = joined;
    line.erase(place + 1, next - place);
    return true;
  }
  return false;
}

bool is_named_in(const Line& line, const std::string& path) {
  return std::any_of(line.terms.begin(), line.terms.end(), [&](const Term& term) { return term.text == path; });
}

/// Leaves a path for the library to report if there is nothing better to say.
void mend_missing_path(Line& line, std::size_t place, const Surroundings& here) {
  const std::string path = line.text_at(place);
  const std::string missing = named(path) + " does not exist";
  const auto replace = [&](const std::string& fault, const std::string& better) {
    line.blame(fault);
    line.terms[place].text = better;
  };
  if (join_split_path(line, place, here)) return;
  if (resembles_code(path) && path.find_first_of("/._") == std::string::npos) {
    line.blame("a sender takes its code after --code");
    line.terms[place] = {"--code", path, "CODE"};
    return;
  }
  if (line.follows_glob(place) && has_wildcard(path)) return line.repeat_glob_flag(place);
  if (const std::string bare(unwrapped(path)); here.has(bare))
    return replace(cat(missing, ", but ", named(bare), " does"), bare);
  if (has_wildcard(path)) {
    refuse(
        cat(missing,
            ". If it is a glob, it is in quotes or matches nothing. Send its folder, and choose files with --include ",
            printable(shell_word(fs::name_of(path)))));
  }
  if (const auto near = nearest_path(path, here); near && !is_named_in(line, *near)) {
    return replace(cat(missing, ", but ", named(*near), " does"), *near);
  }
  const std::vector<std::size_t> operands = line.operands();
  const bool may_be_destination = operands.size() > 1 && place == operands.back();
  if (may_be_destination && lacks_scheme(path) && !here.has(path.substr(0, path.find('/')))) {
    return replace("the last path does not exist, and a relay's URL starts with https://", "https://" + path);
  }
  refuse_if_remote(path);
  if (may_be_destination && ending_of(path).empty() && !path.empty() &&
      (platform::is_absolute(path) || path.find(':') != 1)) {
    replace(missing + ", and a folder to copy into is written with file://", folder_store(path, here));
  }
}

/// For a line whose first operand is a code or an address, as `cp` would have it for a download.
void mend_source_first(Line& line, const Surroundings& here) {
  const std::vector<std::size_t> operands = line.operands();
  const std::string first = line.text_at(operands.front());
  if (first.starts_with(kFolderScheme) && here.has(first.substr(kFolderScheme.size()))) {
    line.blame("what is sent is named without file://, which marks a destination");
    line.terms[operands.front()].text = first.substr(kFolderScheme.size());
    return;
  }
  if (operands.size() > 2 || (operands.size() == 2 && is_address(line.text_at(operands.back())))) {
    refuse("`ptx send` takes local paths, and then at most one address. To fetch from an address, use `ptx receive`");
  }
  line.blame(cat("`ptx send` takes local paths first, and ", named(first), " is something to receive from"));
  line.command = "receive";
  if (operands.size() == 2) line.terms[operands.back()] = {"-o", line.text_at(operands.back()), "DIR"};
}

/// The glob that the shell has probably expanded to two neighbouring paths, or "".
std::string glob_behind(std::string_view first, std::string_view second) {
  constexpr std::size_t kShortestStart = 3;
  if (fs::parent_of(first) != fs::parent_of(second)) return "";
  if (!ending_of(first).empty() && ending_of(first) == ending_of(second)) return cat('*', ending_of(first));
  const std::string_view a = fs::name_of(first);
  const std::string_view b = fs::name_of(second);
  std::string_view start(a.begin(), std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first);
  start = start.substr(0, start.find_last_not_of("0123456789") + 1);
  return start.size() < kShortestStart ? "" : cat(start, '*');
}

void warn_of_expanded_glob(Line& line, const std::vector<std::size_t>& paths, const Surroundings& here) {
  for (const std::size_t place : paths) {
    if (paths.size() == 1 || !line.follows_glob(place) || !here.has(line.text_at(place - 1))) continue;
    const std::string glob = glob_behind(line.text_at(place - 1), line.text_at(place));
    if (glob.empty()) continue;
    const std::string& flag = line.terms[place - 1].flag;
    line.notices.push_back(
        {Severity::warning,
         cat(flag, " takes only ", named(line.text_at(place - 1)), ", so ", named(line.text_at(place)),
             " is sent as a path of its own. If the shell has expanded a glob, put it in quotes: ", flag, ' ',
             printable(shell_word(glob)))});
  }
}

/// Folders that are sent together mostly lie side by side, and have something in them.
void note_possible_destination(Line& line, const std::vector<std::size_t>& paths, const Surroundings& here) {
  const auto parent_at = [&](std::size_t place) {
    const std::string& path = line.text_at(place);
    return std::string(fs::parent_of(path.substr(0, path.find_last_not_of('/') + 1)));
  };
  const std::string& last = line.text_at(paths.back());
  if (paths.size() == 1 || here.find(last) != Found::folder) return;
  if (parent_at(paths.back()) == parent_at(paths[paths.size() - 2]) && !here.names_in(last).empty()) return;
  line.notices.push_back({Severity::note, cat(named(last), " is sent too. To copy into it instead, write it as ",
                                              printable(shell_word(folder_store(last, here))))});
}

}  // namespace

std::string folder_store(const std::string& path, const Surroundings& here) {
  return cat(kFolderScheme, '/',
             fs::normalised(platform::is_absolute(path) ? path : fs::join(here.working_folder, path)));
}

void refuse_if_remote(std::string_view word) {
  const std::string_view host = word.substr(0, word.find(':'));
  // One letter is a drive, and a digit after the colon is a time or a port.
  if (host == word || host.size() < 2 || host.find('/') != std::string_view::npos ||
      word.find_first_of("0123456789", host.size()) == host.size() + 1) {
    return;
  }
  refuse(cat(quote(cat(host, ':')),
             " looks like a host or a remote of another tool, and ptx logs in to neither. Run "
             "`ptx send PATH` where the files are, and the command that it prints where they should go. "
             "A bucket is written gs://BUCKET/NAME or s3://BUCKET/NAME"));
}

void mend_paths(Line& line, const Surroundings& here) {
  const auto is_missing = [&](std::size_t place) {
    return line.text_at(place) != "-" && !here.has(line.text_at(place));
  };
  std::vector<std::size_t> paths = line.operands();
  if (paths.empty()) return;
  const std::string& first = line.text_at(paths.front());
  if (is_missing(paths.front()) && (is_address(first) || (paths.size() == 1 && is_code(first)))) {
    mend_source_first(line, here);
    return;
  }
  const bool has_destination = is_address(line.text_at(paths.back()));
  if (has_destination) paths.pop_back();
  if (paths.empty()) return;
  if (std::none_of(paths.begin(), paths.end(), is_missing)) {
    warn_of_expanded_glob(line, paths, here);
    if (!has_destination) note_possible_destination(line, paths, here);
    return;
  }
  for (std::size_t place = 0; place < line.terms.size(); ++place) {
    if (!line.terms[place].flag.empty() || !is_missing(place)) continue;
    if (!is_address(line.text_at(place))) {
      mend_missing_path(line, place, here);
    } else if (place != line.operands().back()) {
      // A stray glob behind it is the word to blame.
      if (const std::size_t last = line.operands().back(); line.follows_glob(last) && has_wildcard(line.text_at(last)))
        continue;
      refuse("`ptx send` takes one address, after all of its paths");
    }
  }
}

}  // namespace ptx::cli
