#include "receiver/extract/archive_reader.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include "common/base/binary.hpp"
#include "common/base/text.hpp"
#include "common/platform/archive_headers.hpp"
#include "receiver/extract/archive_names.hpp"

namespace ptx::receiver {
namespace {

constexpr std::int64_t kRecordBytes = 512;
constexpr std::uint64_t kEmptyZipBytes = 22;
constexpr std::size_t kZipBufferBytes = 64 * kKiB;
/// Far more than the padding and the headers between two members of a tar.
constexpr std::uint64_t kLongestGap = 64 * kMiB;
constexpr std::uint64_t kDiskBlock = 4 * kKiB;
/// What archive_errno() gives for a fault that has no errno. A name that cannot be converted has one.
constexpr int kMiscellaneous = -1;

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

MemberHeader member_of(archive_entry* header, const platform::ArchivedNames& names) {
  MemberHeader member{.entry = {.path = names.path,
                                .mode = static_cast<std::uint16_t>(archive_entry_perm(header) & 0777U),
                                .mtime_ns = mtime_of(header)}};
  Entry& entry = member.entry;
  if (names.hard_link_to) {
    member.hard_link_to = *names.hard_link_to;
  } else if (archive_entry_filetype(header) == AE_IFREG) {
    entry.size = static_cast<std::uint64_t>(archive_entry_size(header));
    member.disk_bytes = disk_bytes_of(header, entry.size);
  } else if (archive_entry_filetype(header) == AE_IFDIR) {
    entry.kind = EntryKind::folder;
  } else if (archive_entry_filetype(header) == AE_IFLNK) {
    entry.kind = EntryKind::link;
    entry.extras.set(&Extras::target, names.link_target);
  } else {
    entry.kind = EntryKind::skipped;
    entry.extras.set(&Extras::problem, {Reason::never_sent, "it is a pipe, socket or device, not a file"});
  }
  return member;
}

/// Whether the record that ends a zip counts other volumes before its own. A comment of up to 64 KiB follows it.
bool is_last_volume(JoinedFile& file) {
  Bytes bytes(std::min<std::uint64_t>(file.size(), kEmptyZipBytes + UINT16_MAX));
  const std::string_view tail = text_of({bytes.data(), file.read_at(file.size() - bytes.size(), bytes)});
  const std::size_t start = tail.rfind("PK\x05\x06");
  if (start == std::string_view::npos || tail.size() - start < kEmptyZipBytes) return false;
  const auto number_at = [&](std::size_t offset) { return bytes[start + offset] + 256U * bytes[start + offset + 1]; };
  return number_at(4) != 0 && start + kEmptyZipBytes + number_at(20) == tail.size();
}

}  // namespace

ArchiveReader::ArchiveReader(JoinedFile& file, Session& session)
    : file_(file),
      session_(session),
      signature_(signature_of(file)),
      is_zip_(signature_ == Signature::zip || signature_ == Signature::late_zip),
      input_(
          is_zip_
              ? "its zip data is corrupt, or needs another tool: 7-Zip for Windows' Deflate64, or `ditto -xk` for a "
                "zip from macOS that holds over 4 GiB"
              : "it is cut short, corrupt or no tar archive",
          [this] { return read_more(); },
          is_zip_ ? [this](std::int64_t offset, int whence) { return seek(offset, whence); }
                  : LibarchiveInput::Seek()) {
  is_zip_ ? open_zip() : open_tar();
}

void ArchiveReader::open_tar() {
  tar_bytes_ = ArchiveBytes::open(file_);
  input_.check(archive_read_support_format_tar(input_.get()));
  // On macOS, mac-ext would swallow every member whose name starts with "._".
  input_.check(archive_read_set_options(input_.get(), "read_concatenated_archives,!mac-ext"));
  platform::keep_names_as_stored(input_.get());
  input_.check(input_.open());
}

void ArchiveReader::open_zip() {
  if (is_last_volume(file_)) {
    throw Malformed(
        "it is one of several volumes of a zip. Unpack it with `7z x`, with the .z01 and any others beside it");
  }
  zip_bytes_.resize(kZipBufferBytes);
  // Only the list at the end has modes and links, and shows that nothing is missing.
  input_.check(archive_read_support_format_zip_seekable(input_.get()));
  input_.check(archive_read_set_options(input_.get(), "!mac-ext"));
  platform::keep_names_as_stored(input_.get());
  if (input_.open() == ARCHIVE_OK) return;
  input_.rethrow();
  throw CutShort();
}

ByteView ArchiveReader::read_more() {
  session_.stop().check();
  session_.meter().set_position(is_zip_ ? std::min(offset_, file_.size()) : tar_bytes_->offset(), file_.size());
  session_.meter().note_progress();
  if (!is_zip_) {
    const ByteView bytes = tar_bytes_->next();
    offset_ += bytes.size();
    if (offset_ > give_up_at_)
      throw Malformed(cat("it has over ", kLongestGap / kMiB, " MiB that belong to no member"));
    return bytes;
  }
  const std::size_t size = file_.read_at(offset_, zip_bytes_);
  offset_ += size;
  return {zip_bytes_.data(), size};
}

std::int64_t ArchiveReader::seek(std::int64_t offset, int whence) {
  if (whence != SEEK_CUR) offset_ = whence == SEEK_END ? file_.size() : 0;
  offset_ += static_cast<std::uint64_t>(offset);
  return static_cast<std::int64_t>(offset_);
}

void ArchiveReader::note_stray_bytes(std::string_view where) {
  session_.notice_once(Severity::note, NoticeCode::stray_bytes,
                       cat(quote(file_.paths().front()), " has bytes ", where, " the archive, which are ignored"));
}

/// A zip that is cut just after a stored zip, such as a torch.save file, ends with the list of that one. libarchive
/// takes it for the archive's own, and all before it for a self-extractor's code.
void ArchiveReader::require_first_in_file(const MemberHeader& member) {
  if (signature_ == Signature::late_zip) return note_stray_bytes("before");
  std::array<std::uint8_t, 30> header{};
  std::ignore = file_.read_at(0, header);
  const auto length_at = [&](std::size_t offset) { return header.at(offset) + 256 * header.at(offset + 1); };
  const std::int64_t header_end = std::ssize(header) + length_at(26) + length_at(28);
  // A link's target has been read with its header.
  if (member.entry.kind != EntryKind::link && archive_filter_bytes(input_.get(), 0) > header_end) throw CutShort();
}

std::optional<MemberHeader> ArchiveReader::next_member() {
  archive* reader = input_.get();
  archive_entry* header = nullptr;
  if (has_begun_ && !is_zip_) input_.check(archive_read_data_skip(reader));
  give_up_at_ = offset_ + kLongestGap;
  const int code = platform::read_next_header(reader, is_zip_, &header);
  give_up_at_ = UINT64_MAX;
  input_.rethrow();
  if (code == ARCHIVE_EOF) {
    // libarchive is content with a tar that stops between two members, without the zeros that end it.
    const std::int64_t zeros = archive_filter_bytes(reader, 0) - archive_read_header_position(reader);
    if (is_zip_ ? !has_begun_ && file_.size() > kEmptyZipBytes : zeros < kRecordBytes) throw CutShort();
    if (!is_zip_ && tar_bytes_->stray_bytes() != 0) note_stray_bytes("after");
    return std::nullopt;
  }
  if (code != ARCHIVE_OK && (code != ARCHIVE_WARN || archive_errno(reader) == kMiscellaneous)) input_.fail();
  const platform::ArchivedNames names = platform::names_in(header);
  if (code == ARCHIVE_WARN && names.path.empty()) input_.fail();  // It says why it could not convert the name.
  if (archive_entry_is_encrypted(header) != 0) throw Malformed("it needs a password. Unpack it with unzip");
  MemberHeader member = member_of(header, names);
  // Some programs claim Unix modes in a zip, and then store none.
  if (is_zip_ && member.entry.mode == 0) member.entry.mode = member.entry.is_folder() ? 0755 : 0644;
  if (is_zip_ && !is_utf8(member.entry.path)) {
    member.entry.path = with_slashes(std::move(member.entry.path));
    session_.notice_once(
        Severity::warning, NoticeCode::unknown_encoding,
        cat("names in ", quote(file_.paths().front()), " are in a Windows code page, not in UTF-8, and ",
            "keep their bytes. To convert them, unpack it with `bsdtar --options hdrcharset=CP932` ",
            "for Japanese, CP949 for Korean or GBK for Chinese"));
  }
  if (!std::exchange(has_begun_, true) && is_zip_) require_first_in_file(member);
  return member;
}

std::optional<MemberBytes> ArchiveReader::next_extent() {
  const void* bytes = nullptr;
  std::size_t size = 0;
  la_int64_t offset = 0;
  const int code = archive_read_data_block(input_.get(), &bytes, &size, &offset);
  if (code == ARCHIVE_EOF) return std::nullopt;
  input_.check(code);
  return MemberBytes{static_cast<std::uint64_t>(offset), {static_cast<const std::uint8_t*>(bytes), size}};
}

}  // namespace ptx::receiver
