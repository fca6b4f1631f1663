#include "common/fs/spool.hpp"

#include "common/base/environment.hpp"
#include "common/base/text.hpp"

namespace ptx::fs {
namespace {

template <typename Work>
auto advising(Work work) {
  try {
    return work();
  } catch (const SystemError& error) {
    throw Error(ErrorKind::storage, cat("cannot keep a temporary copy in ", quote(temporary_folder()), ": ",
                                        error.reason(), ". Set TMPDIR to a folder with enough room, and run it again"));
  }
}

}  // namespace

std::string temporary_folder() {
  return environment("TMPDIR").empty() ? platform::usual_temporary_folder() : environment("TMPDIR");
}

Spool::Spool() : file_(advising([] { return File::create_unnamed(temporary_folder()); })) {}

void Spool::append(ByteView bytes) {
  advising([&] { file_.write_at(size_, bytes); });
  size_ += bytes.size();
}

}  // namespace ptx::fs
