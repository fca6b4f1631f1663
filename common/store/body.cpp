#include "common/store/body.hpp"

#include <algorithm>

#include "common/store/crc32c.hpp"

namespace ptx::store {

ByteView Body::read(std::uint64_t offset) {
  if (offset < block_.start || offset >= block_.start + block_.bytes.size()) {
    block_ = {};
    block_ = load(offset);
  }
  if (block_.start == checksummed_) {
    crc_ = store::crc32c(block_.bytes, crc_);
    checksummed_ += block_.bytes.size();
  }
  return block_.bytes.subspan(offset - block_.start);
}

void Body::copy(std::uint64_t offset, std::uint64_t size, Bytes& into) {
  for (const std::uint64_t end = offset + size; offset < end;) {
    ByteView bytes = read(offset);
    bytes = bytes.first(std::min<std::uint64_t>(bytes.size(), end - offset));
    append(into, bytes);
    offset += bytes.size();
  }
}

void Body::checksum_up_to(std::uint64_t offset) {
  while (checksummed_ < offset) read(checksummed_);
}

std::uint32_t Body::crc32c() {
  checksum_up_to(size_);
  return crc_;
}

}  // namespace ptx::store
