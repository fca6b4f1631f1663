#include "receiver/sources/store_check.hpp"

#include <algorithm>

#include "common/base/binary.hpp"
#include "common/checkpoint/file_contents.hpp"
#include "common/store/compare.hpp"
#include "common/store/crc32c.hpp"
#include "receiver/sources/gunzip.hpp"

namespace ptx::receiver {
namespace {

constexpr std::size_t kBlockBytes = 256 * kKiB;
constexpr std::size_t kGzipTrailerBytes = 8;

/// Returns the file's length.
std::uint64_t for_each_block(const fs::File& file, Meter& meter, const Stop& stop,
                             const std::function<void(ByteView)>& visit) {
  Bytes buffer(std::min<std::uint64_t>(kBlockBytes, file.status().size + 1));
  for (std::uint64_t offset = 0;;) {
    stop.check();
    const std::size_t size = file.read_at(offset, buffer);
    if (size == 0) return offset;
    visit({buffer.data(), size});
    meter.note_progress();
    offset += size;
  }
}

}  // namespace

bool ObjectCheck::matches(const fs::File& file, Doubt doubt, const Stop& stop) const {
  if (file.status().size != object_.size) return false;
  std::uint32_t crc = 0;
  const auto add = [&](ByteView block) { crc = store::crc32c(block, crc); };
  if (object_.crc32c) {
    if (for_each_block(file, store_.session().meter(), stop, add) != object_.size || crc != object_.crc32c)
      return false;
    if (doubt == Doubt::damage) return true;
  }
  const checkpoint::ByteSource contents{object_.size, checkpoint::contents_of(file).read};
  Bytes block;
  const store::ReadAt read = [&](std::uint64_t offset) {
    stop.check();
    store_.session().meter().note_progress();
    return ByteView(block = contents.slice(offset, kBlockBytes));
  };
  if (doubt == Doubt::other_bytes || pin().empty()) return store::has_same_bytes(store_, object_, read, stop);
  return is_still_served(stop) && store_.compare_digest(object_, read).value_or(true);
}

/// A file that is rewritten in the middle of the last reply arrives under its old version.
bool ObjectCheck::is_still_served(const Stop& stop) const {
  bool has_changed = false;
  const store::Read first_byte{
      &object_, 0, 1, [](ByteView) {},
      [&](const store::Refusal& refusal) { has_changed = refusal.cause() == store::Refusal::Cause::gone; }};
  if (object_.size != 0) store_.read({&first_byte, 1}, stop);
  return !has_changed;
}

std::string_view ObjectCheck::pin() const {
  return store_.versions_vouch() && !object_.digest ? object_.version : std::string_view();
}

void ObjectCheck::unpack(const fs::File& packed, const fs::File& into, const Stop& stop) const {
  Gunzip gunzip([&](std::uint64_t offset, ByteView bytes) { into.write_at(offset, bytes); }, stop);
  for_each_block(packed, store_.session().meter(), stop, [&](ByteView block) { gunzip.feed(block); });
  into.truncate(gunzip.finish());
}

bool ObjectCheck::matches_unpacked(const fs::File& file, const Stop& stop) const {
  if (object_.size < kGzipTrailerBytes) return false;
  Bytes trailer;
  store::read_range(
      store_,
      {&object_, object_.size - kGzipTrailerBytes, object_.size, [&](ByteView bytes) { append(trailer, bytes); }},
      stop);

  uLong crc = 0;
  const std::uint64_t size = for_each_block(file, store_.session().meter(), stop,
                                            [&](ByteView block) { crc = crc32_z(crc, block.data(), block.size()); });
  Bytes expected;
  for (const std::uint64_t field : {std::uint64_t{crc}, size}) {
    for (const unsigned shift : {0U, 8U, 16U, 24U}) expected.push_back(static_cast<std::uint8_t>(field >> shift));
  }
  bool same = trailer == expected;
  if (!same) return false;
  const checkpoint::ByteSource contents = checkpoint::contents_of(file);
  Gunzip gunzip([&](std::uint64_t offset,
                    ByteView bytes) { same = same && text_of(contents.slice(offset, bytes.size())) == text_of(bytes); },
                stop);
  try {
    store::read_range(store_, {&object_, 0, object_.size, [&](ByteView packed) { gunzip.feed(packed); }}, stop);
    return gunzip.finish() == size && same;
  } catch (const Malformed&) {
    return false;
  }
}

}  // namespace ptx::receiver
