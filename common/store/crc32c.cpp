#include "common/store/crc32c.hpp"

#include <isa-l/crc.h>

#include <algorithm>

#include "common/crypto/primitives.hpp"

namespace ptx::store {

std::uint32_t crc32c(ByteView bytes, std::uint32_t so_far) {
  std::uint32_t state = ~so_far;
  while (!bytes.empty()) {
    const std::size_t size = std::min<std::size_t>(bytes.size(), kGiB);  // ISA-L counts in an int.
    state = crc32_iscsi(const_cast<std::uint8_t*>(bytes.data()), static_cast<int>(size), state);
    bytes = bytes.subspan(size);
  }
  return ~state;
}

std::string format_crc32c(std::uint32_t crc) {
  Bytes bytes;
  for (const unsigned shift : {24U, 16U, 8U, 0U}) bytes.push_back(static_cast<std::uint8_t>(crc >> shift));
  return crypto::to_base64(bytes);
}

std::optional<std::uint32_t> parse_crc32c(std::string_view text) {
  const std::optional<Bytes> bytes = crypto::from_base64(text);
  if (!bytes || bytes->size() != 4) return std::nullopt;
  std::uint32_t crc = 0;
  for (const std::uint8_t byte : *bytes) crc = (crc << 8U) | byte;
  return crc;
}

}  // namespace ptx::store
