#include "sender/plain/tar_stream.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <new>

#include "common/base/text.hpp"

namespace ptx::sender {
namespace {

/// Large enough that compressing each piece by itself costs next to nothing.
constexpr std::size_t kPieceBytes = 512 * kKiB;

}  // namespace

TarStream::TarStream(StreamFiles& files)
    : files_(files),
      gnu_(open_writer(archive_write_set_format_gnutar)),
      pax_(open_writer(archive_write_set_format_pax_restricted)) {}

TarStream::Archive TarStream::open_writer(int (*set_format)(archive*)) {
  Archive writer(archive_write_new(), archive_write_free);
  if (!writer) throw std::bad_alloc();
  archive_ = writer.get();
  check(set_format(archive_) == ARCHIVE_OK);
  check(archive_write_set_bytes_per_block(archive_, 0) == ARCHIVE_OK);
  const auto gather = [](archive*, void* self, const void* bytes, std::size_t size) noexcept -> la_ssize_t {
    auto& stream = *static_cast<TarStream*>(self);
    if (stream.abandoned_) return -1;
    try {
      append(stream.pending_.bytes, {static_cast<const std::uint8_t*>(bytes), size});
      return static_cast<la_ssize_t>(size);
    } catch (const std::bad_alloc&) {
      return -1;
    }
  };
  check(archive_write_open(archive_, this, nullptr, gather, nullptr) == ARCHIVE_OK);
  return writer;
}

TarStream::~TarStream() {
  // libarchive would otherwise pad an unfinished member to its full size, in memory.
  abandoned_ = true;
}

void TarStream::check(bool succeeded) const {
  if (succeeded) return;
  const char* reason = archive_error_string(archive_);
  throw Error(ErrorKind::storage,
              cat("cannot make the archive: ", printable(reason != nullptr ? reason : "no memory")));
}

void TarStream::write_header(const Entry& entry) {
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> header(archive_entry_new(), archive_entry_free);
  if (!header) throw std::bad_alloc();
  const bool is_link = entry.kind == EntryKind::link;
  archive_entry_copy_pathname(header.get(), entry.path.c_str());
  archive_entry_set_filetype(header.get(), entry.is_folder() ? AE_IFDIR : is_link ? AE_IFLNK : AE_IFREG);
  archive_entry_set_perm(header.get(), entry.mode);
  archive_entry_set_size(header.get(), static_cast<la_int64_t>(entry.size));
  archive_entry_set_mtime(
      header.get(), std::chrono::floor<std::chrono::seconds>(std::chrono::nanoseconds(entry.mtime_ns)).count(), 0);
  if (is_link) archive_entry_copy_symlink(header.get(), entry.target().c_str());
  check(archive_write_finish_entry(archive_) == ARCHIVE_OK);
  // libarchive's GNU headers hold no time before 1970. Its pax headers do, but they warn of names that are not ASCII.
  archive_ = (entry.mtime_ns < 0 ? pax_ : gnu_).get();
  const int code = archive_write_header(archive_, header.get());
  check(code == ARCHIVE_OK || (code == ARCHIVE_WARN && archive_ == pax_.get()));
}

void TarStream::advance() {
  if (in_file_) {
    const ByteView bytes = files_.read();
    in_file_ = !bytes.empty();
    if (!in_file_) return;
    check(archive_write_data(archive_, bytes.data(), bytes.size()) == static_cast<la_ssize_t>(bytes.size()));
    pending_.file_bytes += bytes.size();
  } else if (next_entry_ < files_.listing().size()) {
    if (!files_.open(files_.order()[next_entry_++])) return;
    write_header(files_.opened());
    in_file_ = files_.opened().size > 0;
  } else {
    check(archive_write_close(archive_) == ARCHIVE_OK);
    ended_ = true;
  }
}

bool TarStream::next(Piece& piece) {
  if (ended_) return false;
  pending_.bytes.clear();
  pending_.file_bytes = 0;
  while (!ended_ && pending_.bytes.size() < kPieceBytes) advance();
  std::swap(piece, pending_);
  return true;
}

}  // namespace ptx::sender
