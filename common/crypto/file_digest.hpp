// The hash that a source gives for a whole file.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "common/crypto/primitives.hpp"

namespace ptx::crypto {

struct FileDigest {
  /// Git's two kinds cover "blob SIZE" and a zero byte, and then the file.
  enum class Kind : std::uint8_t { none, md5, sha256, git_sha1, git_sha256 };

  Kind kind = Kind::none;
  std::string hex;  ///< In lower case.

  /// Each gives none unless the text is a hash of that kind, so it may be empty or untrusted.
  static FileDigest from_hex(Kind kind, std::string_view text);
  static FileDigest from_base64(Kind kind, std::string_view text);

  explicit operator bool() const { return kind != Kind::none; }
  bool operator==(const FileDigest&) const = default;
};

/// Works out the digest of a file of `size` bytes, which come in pieces.
class FileHasher {
 public:
  FileHasher(FileDigest::Kind kind, std::uint64_t size);

  void update(ByteView bytes);
  /// Call once.
  FileDigest finish();

 private:
  FileDigest::Kind kind_;
  std::variant<Sha256, Sha1, Md5> hasher_;
};

}  // namespace ptx::crypto
