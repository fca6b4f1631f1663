#pragma once

#include <memory>

#include "receiver/extract/joined_file.hpp"

namespace ptx::receiver {

/// What a file's first bytes say that it is.
enum class Signature {
  none,
  gzip,
  zstd,
  xz,
  bzip2,
  zip,
  late_zip,  ///< Only its name says so.
  pickle,
  other_archive,
};

inline constexpr std::string_view kTarSignature = "ustar";
inline constexpr std::size_t kTarSignatureEnd = 262;

Signature signature_of(JoinedFile& file);

/// Reads a file from start to end, and decompresses it if it starts as gzip, zstd, xz or bzip2 does.
class ArchiveBytes {
 public:
  /// `file` must outlive the result.
  static std::unique_ptr<ArchiveBytes> open(JoinedFile& file);
  virtual ~ArchiveBytes() = default;

  /// The next bytes, which last until the next call. Returns none only once every checksum has matched, and no further
  /// stream begins. Throws Malformed.
  virtual ByteView next() = 0;
  /// Once next() has returned none: how many bytes follow that are neither padding nor a stream.
  [[nodiscard]] virtual std::uint64_t stray_bytes() const = 0;
  /// How much of the file has been read.
  [[nodiscard]] virtual std::uint64_t offset() const = 0;
};

}  // namespace ptx::receiver
