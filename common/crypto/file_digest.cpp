#include "common/crypto/file_digest.hpp"

#include <array>

#include "common/base/text.hpp"

namespace ptx::crypto {

using Kind = FileDigest::Kind;

FileDigest FileDigest::from_hex(Kind kind, std::string_view text) {
  constexpr std::array<std::size_t, 5> kDigits{0, 32, 64, 40, 64};
  std::string hex = ascii_lower(text);
  if (hex.size() != kDigits.at(static_cast<std::size_t>(kind)) || !ptx::from_hex(hex)) return {};
  return {kind, std::move(hex)};
}

FileDigest FileDigest::from_base64(Kind kind, std::string_view text) {
  return from_hex(kind, to_hex(crypto::from_base64(text).value_or(Bytes())));
}

FileHasher::FileHasher(Kind kind, std::uint64_t size) : kind_(kind) {
  if (kind == Kind::md5) hasher_ = Md5();
  if (kind == Kind::git_sha1) hasher_ = Sha1();
  if (kind == Kind::git_sha1 || kind == Kind::git_sha256) update(bytes_of(cat("blob ", size, '\0')));
}

void FileHasher::update(ByteView bytes) {
  if (kind_ != Kind::none) std::visit([&](auto& hasher) { hasher.update(bytes); }, hasher_);
}

FileDigest FileHasher::finish() {
  return FileDigest::from_hex(kind_, std::visit([](auto& hasher) { return to_hex(hasher.finish()); }, hasher_));
}

}  // namespace ptx::crypto
