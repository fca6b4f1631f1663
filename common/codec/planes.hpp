// The payload of Coding::planes and Coding::difference, as docs/internals/codec.md specifies it.
#pragma once

#include <optional>

#include "common/codec/groups.hpp"
#include "common/codec/zstd.hpp"

namespace ptx::codec {

/// How a chunk is read as numbers.
struct WordForm {
  std::size_t width = kMaxWidth;
  std::size_t offset = 0;  ///< Bytes before the first whole number; less than `width`.
  Transform transform = Transform::none;
  Groups groups;  ///< More than one only with Transform::subtract.
};

/// Writes the payload to `to` and returns its length, or nothing if it does not fit. `chunk` holds at least one number,
/// and `scratch` is as long as `chunk`, or for a difference twice as long.
std::optional<std::size_t> write_planes(const WordForm& form, ByteView chunk, ByteView base, MutableByteView to,
                                        MutableByteView scratch, Compressor& compressor);

/// Fills `chunk`, or returns false. `base` is given for a difference, and then is as long as `chunk`. `scratch` is as
/// above.
[[nodiscard]] bool read_planes(ByteView payload, std::optional<ByteView> base, MutableByteView chunk,
                               MutableByteView scratch, Decompressor& decompressor);

}  // namespace ptx::codec
