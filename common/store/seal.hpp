// The cryptography of a sealed store. No I/O. docs/internals/store-formats.md specifies it.
#pragma once

#include "common/codec/codec.hpp"
#include "common/crypto/code.hpp"
#include "common/model/hash.hpp"

namespace ptx::store {

/// Seals messages under a key of their own. A nonce is a keyed hash of its message, so an upload that resumes makes the
/// same bytes again, and two different messages never share one. One thread at a time.
class Box {
 public:
  static constexpr std::size_t kOverhead = sizeof(crypto::Nonce) + crypto::kTagBytes;

  Box(const crypto::Key& root, std::string_view purpose, ByteView salt);

  void seal(ByteView message, Bytes& sealed);
  /// Decrypts in place. Returns the message, or nothing if it is not authentic.
  std::optional<ByteView> open(MutableByteView sealed);

 private:
  crypto::Key nonce_key_;
  crypto::Cipher cipher_;
};

/// The keys of one root.
class Seal {
 public:
  Seal(const crypto::Code& code, std::string_view stem) : root_(code.derive("store 1", bytes_of(stem))) {}

  /// `salt` says which one of its kind the box is for, so that no two can be swapped.
  [[nodiscard]] Box box(std::string_view purpose, ByteView salt) const { return {root_, purpose, salt}; }
  /// A name for what `description` stands for, which tells nothing of it.
  [[nodiscard]] Hash disguise(ByteView description) const;

 private:
  crypto::Key root_;
};

/// The frames of one sealed file: a chunk each, coded and bound to its place. One thread at a time.
class Frames {
 public:
  /// What a frame adds to its coded chunk.
  static constexpr std::size_t kOverhead = Box::kOverhead + 5;

  Frames(const Seal& seal, const Hash& id) : box_(seal.box("frame", id)) {}

  /// The result lasts until the next call.
  ByteView seal(std::uint32_t index, codec::Encoded chunk);
  /// The result points into `frame`, and is nothing unless that is the authentic one for this place.
  std::optional<codec::Encoded> open(std::uint32_t index, MutableByteView frame);

 private:
  Box box_;
  Bytes message_;
  Bytes frame_;
};

}  // namespace ptx::store
