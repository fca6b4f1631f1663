#include <algorithm>

#include "cli/typing/typing.hpp"
#include "common/base/text.hpp"
#include "common/fs/path.hpp"

namespace ptx::cli {
namespace {

std::string_view ending_of(std::string_view path) {
  const std::string_view name = fs::name_of(path);
  const std::size_t dot = name.rfind('.');
  return dot == std::string_view::npos || dot == 0 ? "" : name.substr(dot);
}

/// The glob that the shell has probably expanded to these two paths, or "".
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

}  // namespace

std::string with_home(const std::string& path, const Surroundings& here, Notices& notices) {
  if (!cat(path, '/').starts_with("~/") || here.home.empty()) return path;
  if (!here.has(path)) return here.home + path.substr(1);
  notices.push_back(
      {Severity::warning, NoticeCode::command_line,
       cat(named(path), " is taken as the folder called ~ that is here. For your home folder, write $HOME")});
  return path;
}

void check_globs(std::string_view flag, const Words& globs, const Words& paths, const Surroundings& here,
                 Notices& notices) {
  for (const std::string& glob : globs) {
    if (glob.find_first_of("*?[") != std::string::npos && glob.find_first_of(",|") != std::string::npos)
      notices.push_back({Severity::warning, NoticeCode::command_line,
                         cat(named(glob), " is one glob, and no list. Give ", flag, " once for each")});
    const auto is_alike = [&](const std::string& path) { return !glob_behind(glob, path).empty(); };
    const auto other = std::find_if(paths.begin(), paths.end(), is_alike);
    if (paths.size() < 2 || other == paths.end() || !here.has(glob)) continue;
    notices.push_back({Severity::warning, NoticeCode::command_line,
                       cat(flag, " takes only ", named(glob), ", so ", named(*other),
                           " is sent as a path of its own. If the shell has expanded a glob, put it in quotes: ", flag,
                           ' ', printable(shell_word(glob_behind(glob, *other))))});
  }
}

void check_output(const std::string& folder, Notices& notices) {
  const std::string start = folder.substr(0, folder.find('/'));
  const bool is_remote = is_address(folder) || start.find(':', start.find('@')) != std::string::npos;
  // What becomes of "-o --latest", "-o=models" and "-overwrite".
  if (!is_remote && !folder.starts_with("--") && !folder.starts_with('=') && folder != "verwrite") return;
  notices.push_back({Severity::warning, NoticeCode::command_line,
                     cat("-o takes ", named(folder), " as the name of a local folder. ",
                         is_remote ? "To fill a store or another machine, use `ptx send`"
                                   : "Write -o DIR with a space, and long flags with two dashes")});
}

}  // namespace ptx::cli
