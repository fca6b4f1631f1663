#include "receiver/pipe/standard_output.hpp"

#include <cerrno>

#include "common/base/text.hpp"
#include "common/fs/pipe.hpp"
#include "common/fs/spool.hpp"

namespace ptx::receiver {
namespace {

constexpr int kStdout = 1;

[[noreturn]] void refuse(const fs::SystemError& error) {
  const std::string cause = error.number() == EPIPE ? "the program that reads it has ended. See why it did"
                                                    : error.reason() + ". Check where it leads";
  throw Error(ErrorKind::storage,
              cat("cannot write all of the file to stdout: ", cause, ", and run the command again"));
}

}  // namespace

bool means_standard_output(std::string_view directory) {
  return directory == "-" || fs::descriptor_named_by(directory) == kStdout;
}

StandardOutput::StandardOutput(Session& session) : session_(session), file_(fs::duplicate(kStdout, "stdout")) {
  if (fs::is_terminal(file_)) {
    throw Error(ErrorKind::usage,
                "stdout is a terminal. Add `> FILE` or `| PROGRAM` to the command, or give -o a folder");
  }
}

void StandardOutput::write(ByteView bytes) {
  session_.meter().suspend_timeout();
  try {
    fs::write_all(file_, bytes, session_.stop());
  } catch (const fs::SystemError& error) {
    refuse(error);
  }
  session_.meter().resume_timeout();
  written_ += bytes.size();
}

void StandardOutput::write(const fs::File& file) {
  Bytes buffer(256 * kKiB);
  std::uint64_t offset = 0;
  for (std::size_t size = buffer.size(); size == buffer.size(); offset += size) {
    size = file.read_at(offset, buffer);
    write({buffer.data(), size});
  }
}

void StandardOutput::finish() {
  try {
    if (file_.status().kind == fs::Kind::file) file_.sync();
  } catch (const fs::SystemError& error) {
    refuse(error);
  }
}

void announce_spool(Session& session, std::string_view why) {
  session.notice_once(Severity::note, NoticeCode::temporary_file,
                      cat(why, ", so it waits in a private temporary file in ", quote(fs::temporary_folder()),
                          " until all of it is verified"));
}

}  // namespace ptx::receiver
