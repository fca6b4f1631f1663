#pragma once

#include <memory>
#include <optional>

#include "common/base/session.hpp"
#include "common/model/listing.hpp"
#include "receiver/extract/archive_bytes.hpp"
#include "receiver/extract/libarchive_input.hpp"

namespace ptx::receiver {

/// A member's header. Untrusted.
struct MemberHeader {
  Entry entry;  ///< Its path is as the archive spells it. A device or a pipe is `skipped`.
  std::optional<std::string> hard_link_to;
  std::uint64_t disk_bytes = 0;  ///< What its data takes on a disk that keeps holes.
};

/// Bytes of a member. Whatever no extent covers is zeros.
struct MemberBytes {
  std::uint64_t offset = 0;
  ByteView bytes;
};

/// Reads a zip, a tar that may be compressed, or several tars that were joined. Names come as the bytes that were
/// stored, whatever the locale. Every method throws Malformed for a cut or damaged archive. Shows its position on the
/// session's meter.
class ArchiveReader {
 public:
  /// `file` must outlive it.
  ArchiveReader(JoinedFile& file, Session& session);

  [[nodiscard]] bool is_zip() const { return is_zip_; }
  /// Nothing at the archive's end. By then all of a tar has been checked, and of a zip the members that were read.
  std::optional<MemberHeader> next_member();
  /// The current member's next extent, in ascending order. It lasts until the next call.
  std::optional<MemberBytes> next_extent();

 private:
  void open_tar();
  void open_zip();
  ByteView read_more();
  std::int64_t seek(std::int64_t offset, int whence);
  void note_stray_bytes(std::string_view where);
  void require_first_in_file(const MemberHeader& member);

  JoinedFile& file_;
  Session& session_;
  const Signature signature_;
  const bool is_zip_;
  std::unique_ptr<ArchiveBytes> tar_bytes_;
  Bytes zip_bytes_;
  std::uint64_t offset_ = 0;  ///< In a zip, or in a tar once it is decompressed.
  std::uint64_t give_up_at_ = UINT64_MAX;
  bool has_begun_ = false;
  LibarchiveInput input_;
};

}  // namespace ptx::receiver
