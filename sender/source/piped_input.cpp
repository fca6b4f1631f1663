#include "sender/source/piped_input.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/fs/pipe.hpp"
#include "common/fs/spool.hpp"

namespace ptx::sender {
namespace {

constexpr std::string_view kUsualName = "stdin";
constexpr std::size_t kLongestName = 255;

void require(bool condition, std::string_view advice) {
  if (!condition) throw Error(ErrorKind::usage, std::string(advice));
}

/// A file that is really called "-" is an ordinary path, and so is a descriptor of a file that has a name.
bool is_pipe(const std::string& path) {
  if (path == "-") return !fs::status_of(path);
  const std::optional<fs::Status> status = fs::descriptor_named_by(path) ? fs::status_of(path) : std::nullopt;
  return status && (status->kind == fs::Kind::other || status->links == 0);
}

fs::File open_input(const std::string& path) {
  const std::optional<int> descriptor = fs::descriptor_named_by(path == "-" ? "/dev/stdin" : path);
  require(path == "-" || fs::status_of(path), cat(quote(path), " does not exist. Check the path"));
  return descriptor ? fs::duplicate(*descriptor, path) : fs::File::open_to_read(path);
}

fs::File spool(const fs::File& pipe, Session& session) {
  fs::Spool copy;
  Bytes buffer(256 * kKiB);
  Meter& meter = session.meter();
  meter.set_activity(Activity::waiting, {Reason::awaiting_input, "for the pipe"});
  while (const std::size_t size = fs::read_some(pipe, buffer, session.stop())) {
    copy.append({buffer.data(), size});
    meter.set_activity(Activity::waiting,
                       {Reason::awaiting_input, cat("for the end of the pipe, after ", format_size(copy.size()))});
    meter.note_progress();
  }
  // A pipe has no mode, so the file arrives as one that a shell has written. Here it has no name to be opened by.
  std::ignore = copy.file().set_mode(0644);
  return std::move(copy).file();
}

}  // namespace

std::optional<PipedInput> PipedInput::open(const std::vector<std::string>& paths, const SendOptions& options,
                                           Session& session) {
  if (options.name.empty() && std::none_of(paths.begin(), paths.end(), is_pipe)) {
    if (paths.size() == 1 && paths.front() == "-") {
      session.notice(Severity::warning, NoticeCode::command_line,
                     "a file here is called '-', and that is sent. To send stdin, add --name NAME");
    }
    return std::nullopt;
  }
  require(paths.size() == 1, "a pipe, or a file with --name, must be the only path. Send the others on their own");
  require(!options.watch, "--watch follows a folder, so it does not go with a pipe or --name");
  const std::string name(options.name.empty() ? kUsualName : options.name);
  require(name.size() <= kLongestName && name.find('/') == std::string::npos && !fault_in_path(name),
          cat("--name takes a file's name without a folder, such as run.tar, not ", quote(name)));

  fs::File file = open_input(paths.front());
  require(file.status().kind != fs::Kind::directory, "--name is for a pipe or one file. A folder keeps its own name");
  require(!fs::is_terminal(file), "stdin is a terminal. Pipe something into ptx, as in `tar c run | ptx send -`");
  require(!options.dry_run || fs::is_unread_file(file), "a dry run would use up the pipe. Leave out --dry-run");
  return PipedInput(std::move(file), name);
}

Root PipedInput::read(Session& session) {
  if (!fs::is_unread_file(file_)) {
    session.notice(Severity::note, NoticeCode::temporary_file,
                   cat("reading the pipe into a private temporary file in ", quote(fs::temporary_folder()),
                       ", which goes when ptx ends. It will arrive as ", quote(name_),
                       name_ == kUsualName ? "; --name gives it another name" : ""));
    file_ = spool(file_, session);
  }
  if (file_.status().size == 0) {
    session.notice(Severity::warning, NoticeCode::empty_input,
                   "the input is empty, so an empty file is sent. Check the command that writes it");
  }
  return {cat("/dev/fd/", file_.descriptor()), name_};
}

}  // namespace ptx::sender
