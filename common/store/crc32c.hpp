#pragma once

#include <optional>
#include <string>

#include "common/base/bytes.hpp"

namespace ptx::store {

/// The CRC32C of some earlier bytes, which is `so_far`, followed by `bytes`.
std::uint32_t crc32c(ByteView bytes, std::uint32_t so_far = 0);

/// Cloud Storage's form: base64 of four big-endian bytes.
std::string format_crc32c(std::uint32_t crc);
std::optional<std::uint32_t> parse_crc32c(std::string_view text);

}  // namespace ptx::store
