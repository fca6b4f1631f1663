// The fields that ptx's binary formats are made of.
#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <string_view>

#include "common/base/bytes.hpp"
#include "ptx/ptx.hpp"

namespace ptx {

/// Bytes that break their format or its limits.
class Malformed : public Error {
 public:
  explicit Malformed(const std::string& message) : Error(ErrorKind::remote, message, ErrorCode::malformed) {}
};

/// Appends fields to a buffer.
class BinaryWriter {
 public:
  explicit BinaryWriter(Bytes& out) : out_(out) {}

  void byte(std::uint8_t value) { out_.push_back(value); }
  /// Unsigned LEB128.
  void number(std::uint64_t value);
  /// Zigzag, then as number().
  void signed_number(std::int64_t value);
  void raw(ByteView bytes) { append(out_, bytes); }
  /// A length, then the bytes.
  void text(std::string_view text);

 private:
  Bytes& out_;
};

/// Reads BinaryWriter's fields from untrusted bytes. Every method throws Malformed rather than read past the end or
/// return more than `most`.
class BinaryReader {
 public:
  /// `what` names the format in errors, as in "a request".
  BinaryReader(ByteView bytes, std::string_view what) : rest_(bytes), what_(what) {}

  std::uint8_t byte(std::uint8_t most = 0xFF);
  std::uint64_t number(std::uint64_t most = std::numeric_limits<std::uint64_t>::max());
  std::uint32_t number32() { return static_cast<std::uint32_t>(number(std::numeric_limits<std::uint32_t>::max())); }
  std::int64_t signed_number();
  ByteView raw(std::size_t size);
  std::string_view text(std::size_t most) { return text_of(raw(number(most))); }
  ByteView rest() { return raw(rest_.size()); }

  template <std::size_t Size>
  void fill(std::array<std::uint8_t, Size>& field) {
    std::copy_n(raw(Size).begin(), Size, field.begin());
  }

  [[nodiscard]] std::size_t remaining() const { return rest_.size(); }
  [[noreturn]] void reject(std::string_view fault) const;

 private:
  ByteView rest_;
  std::string_view what_;
};

}  // namespace ptx
