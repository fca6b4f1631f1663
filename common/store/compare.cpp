#include "common/store/compare.hpp"

#include <algorithm>
#include <utility>

#include "common/base/binary.hpp"
#include "common/base/text.hpp"
#include "common/crypto/primitives.hpp"
#include "common/store/crc32c.hpp"

namespace ptx::store {
namespace {

ByteView at_most(ByteView bytes, std::uint64_t size) {
  return bytes.first(std::min<std::uint64_t>(bytes.size(), size));
}

template <typename Hasher>
auto hash_range(Hasher hasher, const ReadAt& read, std::uint64_t begin, std::uint64_t end) {
  while (begin < end) {
    const ByteView bytes = at_most(read(begin), end - begin);
    hasher.update(bytes);
    begin += bytes.size();
  }
  return hasher.finish();
}

/// Of the chunks in a range, which starts with one.
std::vector<Hash> hashes_in(ObjectStore& store, Read range, std::uint32_t chunk_size, const Stop& stop) {
  std::vector<Hash> hashes;
  Bytes chunk;
  range.sink = [&](ByteView more) {
    while (!more.empty()) {
      const ByteView part = at_most(more, chunk_size - chunk.size());
      append(chunk, part);
      more = more.subspan(part.size());
      if (chunk.size() == chunk_size) hashes.push_back(hash_of(std::exchange(chunk, {})));
    }
  };
  read_range(store, range, stop);
  if (!chunk.empty()) hashes.push_back(hash_of(chunk));
  return hashes;
}

}  // namespace

std::array<std::uint8_t, 16> md5_of(const ReadAt& read, std::uint64_t begin, std::uint64_t end) {
  return hash_range(crypto::Md5(), read, begin, end);
}

FileDigest digest_of(FileDigest::Kind kind, const ReadAt& read, std::uint64_t size) {
  return hash_range(crypto::FileHasher(kind, size), read, 0, size);
}

bool has_same_bytes(ObjectStore& store, const Object& object, const ReadAt& read, const Stop& stop) {
  const ReadAt read_ours = [&](std::uint64_t offset) {
    stop.check();
    store.session().meter().note_progress();
    return read(offset);
  };
  if (!object.fault.empty()) return false;
  if (const std::optional<bool> same = store.compare_digest(object, read_ours)) return *same;

  bool same = true;
  std::uint64_t offset = 0;
  const Sink compare = [&](ByteView theirs) {
    while (same && !theirs.empty()) {
      const ByteView ours = at_most(read_ours(offset), theirs.size());
      same = text_of(theirs).starts_with(text_of(ours));
      theirs = theirs.subspan(ours.size());
      offset += ours.size();
    }
  };
  // Two saves of a model differ early, so the ranges start short.
  while (same && offset < object.size) {
    read_range(store, {&object, offset, std::min(object.size, 4 * offset + kMiB), compare}, stop);
  }
  return same;
}

bool may_hold_body(const Object& object, Body& body) {
  return !object.gzipped && object.size == body.size() && (!object.crc32c || object.crc32c == body.crc32c());
}

bool holds_body(ObjectStore& store, const Object& object, Body& body, const Stop& stop) {
  try {
    return may_hold_body(object, body) && has_same_bytes(store, object, body.reader(), stop);
  } catch (const Refusal& refusal) {
    if (refusal.cause() != Refusal::Cause::gone) throw;
    return false;
  }
}

std::uint32_t crc32c_of(ObjectStore& store, const Object& object, const Stop& stop) {
  std::uint32_t crc = 0;
  read_range(store, {&object, 0, object.size, [&](ByteView more) { crc = crc32c(more, crc); }}, stop);
  return crc;
}

Hash fingerprint_of_object(ObjectStore& store, const Object& object, std::uint32_t chunk_size, const Stop& stop) {
  return fingerprint_of(hashes_in(store, {&object, 0, object.size}, chunk_size, stop));
}

bool has_hashes(ObjectStore& store, const Object& object, std::uint32_t chunk_size, std::span<const Hash> hashes,
                const Stop& stop) {
  std::vector<Hash> found;
  for (std::uint64_t begin = 0, end = 0; begin < object.size; begin = end) {
    end = std::min(object.size, 4 * begin + chunk_size);
    for (const Hash& hash : hashes_in(store, {&object, begin, end}, chunk_size, stop)) found.push_back(hash);
    if (std::mismatch(found.begin(), found.end(), hashes.begin(), hashes.end()).first != found.end()) return false;
  }
  return found.size() == hashes.size();
}

bool read_own(ObjectStore& store, const Object& object, const std::function<void(Bytes&)>& decode, const Stop& stop) {
  constexpr int kMostTries = 8;
  if (object.size > kMostOwnBytes) throw Malformed(cat("it is over ", kMostOwnBytes / kMiB, " MiB"));
  std::optional<std::uint32_t> last_crc;
  for (int tries = 1;; ++tries) {
    Bytes bytes;
    try {
      read_range(store, {&object, 0, object.size, [&](ByteView more) { append(bytes, more); }}, stop);
    } catch (const Refusal& refusal) {
      if (refusal.cause() != Refusal::Cause::gone) throw;
      return false;
    }
    const std::uint32_t crc = crc32c(bytes);
    try {
      if (object.crc32c && crc != object.crc32c) throw Malformed("it does not match its checksum");
      decode(bytes);
      return true;
    } catch (const Malformed&) {
      // The same bytes twice are what the store has.
      if (tries == kMostTries || crc == object.crc32c || (!object.crc32c && crc == last_crc)) throw;
    }
    last_crc = crc;
  }
}

}  // namespace ptx::store
