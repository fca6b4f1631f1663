#include "receiver/extract/tar_reader.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>  // NOLINT(modernize-deprecated-headers): <clocale> need not have POSIX's functions
#ifdef __APPLE__
#include <xlocale.h>
#endif

#include <algorithm>
#include <new>

#include "common/base/binary.hpp"
#include "common/base/text.hpp"

namespace ptx::receiver {
namespace {

constexpr std::int64_t kRecordBytes = 512;
constexpr std::uint64_t kDiskBlock = 4 * kKiB;
/// What archive_errno() gives for a fault that has no errno. A name that cannot be converted has one.
constexpr int kMiscellaneous = -1;

/// glibc before 2.35 may have no UTF-8 locale. There the C locale serves, because that iconv refuses whatever is not
/// ASCII, where Apple's would put a question mark.
locale_t new_utf8_locale() {
  for (const char* name : {"C.UTF-8", "en_US.UTF-8", "C"}) {
    if (const locale_t locale = ::newlocale(LC_CTYPE_MASK, name, nullptr)) return locale;
  }
  throw std::bad_alloc();
}

/// libarchive converts pax names from UTF-8 for the locale, and leaves one as it was stored only if that fails. No
/// option stops it. But a reader keeps the first character set that it sees, and one converter for each pair of sets.
/// So this has it make the one from UTF-8 to UTF-8 as if for writing, which is a plain copy: made for reading, it would
/// compose or decompose accents.
void keep_names_as_stored(archive* reader) {
  static const locale_t utf8 = new_utf8_locale();
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new2(reader), archive_entry_free);
  if (!entry) throw std::bad_alloc();
  archive_entry_copy_pathname(entry.get(), "name");
  const locale_t earlier = ::uselocale(utf8);
  const bool converted = archive_entry_pathname_utf8(entry.get()) != nullptr;
  ::uselocale(earlier);
  if (!converted) throw std::bad_alloc();
}

std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

std::int64_t mtime_of(archive_entry* header) {
  constexpr std::int64_t kBillion = 1'000'000'000;
  constexpr std::int64_t kMostSeconds = INT64_MAX / kBillion - 1;
  return std::clamp<std::int64_t>(archive_entry_mtime(header), -kMostSeconds, kMostSeconds) * kBillion +
         archive_entry_mtime_nsec(header);
}

std::uint64_t disk_bytes_of(archive_entry* header, std::uint64_t size) {
  if (archive_entry_sparse_reset(header) == 0) return size;
  std::uint64_t bytes = 0;
  la_int64_t offset = 0;
  la_int64_t length = 0;
  while (bytes < size && archive_entry_sparse_next(header, &offset, &length) == ARCHIVE_OK) {
    bytes += static_cast<std::uint64_t>(length) + kDiskBlock;
  }
  return std::min(bytes, size);
}

Member member_of(archive_entry* header) {
  Member member{.entry = {.path = text_or_empty(archive_entry_pathname(header)),
                          .mode = static_cast<std::uint16_t>(archive_entry_perm(header) & 0777U),
                          .mtime_ns = mtime_of(header)}};
  Entry& entry = member.entry;
  if (const char* original = archive_entry_hardlink(header)) {
    member.hard_link_to = original;
  } else if (archive_entry_filetype(header) == AE_IFREG) {
    entry.size = static_cast<std::uint64_t>(archive_entry_size(header));
    member.disk_bytes = disk_bytes_of(header, entry.size);
  } else if (archive_entry_filetype(header) == AE_IFDIR) {
    entry.kind = EntryKind::folder;
  } else if (archive_entry_filetype(header) == AE_IFLNK) {
    entry.kind = EntryKind::link;
    entry.detail = text_or_empty(archive_entry_symlink(header));
  } else {
    entry.kind = EntryKind::skipped;
    entry.detail = "it is a pipe, socket or device, not a file";
  }
  return member;
}

}  // namespace

TarReader::TarReader(const fs::File& file, Session& session)
    : session_(session), file_size_(file.status().size), bytes_(file), archive_(archive_read_new(), archive_read_free) {
  if (!archive_) throw std::bad_alloc();
  keep_names_as_stored(archive_.get());
  const auto read = [](archive*, void* self, const void** buffer) noexcept -> la_ssize_t {
    auto& reader = *static_cast<TarReader*>(self);
    try {
      const ByteView bytes = reader.read_more();
      *buffer = bytes.data();
      return static_cast<la_ssize_t>(bytes.size());
    } catch (...) {
      reader.read_failure_ = std::current_exception();
      return -1;
    }
  };
  // On macOS, mac-ext would swallow every member whose name starts with "._".
  const bool opened = archive_read_support_format_tar(archive_.get()) == ARCHIVE_OK &&
                      archive_read_set_options(archive_.get(), "read_concatenated_archives,!mac-ext") == ARCHIVE_OK &&
                      archive_read_open(archive_.get(), this, nullptr, read, nullptr) == ARCHIVE_OK;
  if (!opened) fail();
}

ByteView TarReader::read_more() {
  if (read_failure_) std::rethrow_exception(read_failure_);
  session_.stop().check();
  session_.meter().set_position(bytes_.offset(), file_size_);
  session_.meter().note_progress();
  return bytes_.next();
}

void TarReader::fail() const {
  if (read_failure_) std::rethrow_exception(read_failure_);
  throw Malformed(cat("it is cut short, corrupt or no tar archive (",
                      printable(text_or_empty(archive_error_string(archive_.get()))), ")"));
}

std::optional<Member> TarReader::next_member() {
  archive_entry* header = nullptr;
  const int code = archive_read_next_header(archive_.get(), &header);
  if (read_failure_) fail();
  if (code == ARCHIVE_EOF) {
    // libarchive is content with a file that stops between two members, without the zeros that end an archive.
    const std::int64_t zeros = archive_filter_bytes(archive_.get(), 0) - archive_read_header_position(archive_.get());
    if (zeros < kRecordBytes) throw Malformed("it is cut short");
    return std::nullopt;
  }
  if (code != ARCHIVE_OK && (code != ARCHIVE_WARN || archive_errno(archive_.get()) == kMiscellaneous)) fail();
  return member_of(header);
}

std::optional<Extent> TarReader::next_extent() {
  const void* bytes = nullptr;
  std::size_t size = 0;
  la_int64_t offset = 0;
  const int code = archive_read_data_block(archive_.get(), &bytes, &size, &offset);
  if (code == ARCHIVE_EOF) return std::nullopt;
  if (code != ARCHIVE_OK) fail();
  return Extent{static_cast<std::uint64_t>(offset), {static_cast<const std::uint8_t*>(bytes), size}};
}

}  // namespace ptx::receiver
