// Proving what an object holds. Size and CRC32C cannot: every file that ends in its own checksum has the same one.
#pragma once

#include <array>

#include "common/model/hash.hpp"
#include "common/store/object_store.hpp"

namespace ptx::store {

inline constexpr std::uint64_t kMostOwnBytes = 256 * kMiB;

std::array<std::uint8_t, 16> md5_of(const ReadAt& read, std::uint64_t begin, std::uint64_t end);
/// Of the first `size` bytes.
FileDigest digest_of(FileDigest::Kind kind, const ReadAt& read, std::uint64_t size);

/// Whether the object holds the first `object.size` bytes of `read`. This goes by the store's digest, and reads the
/// object if that cannot tell. Throws Refusal.
bool has_same_bytes(ObjectStore& store, const Object& object, const ReadAt& read, const Stop& stop);
/// False if what the store says of the object rules out that it holds `body`.
bool may_hold_body(const Object& object, Body& body);
bool holds_body(ObjectStore& store, const Object& object, Body& body, const Stop& stop);

// These two read the object.
std::uint32_t crc32c_of(ObjectStore& store, const Object& object, const Stop& stop);
Hash fingerprint_of_object(ObjectStore& store, const Object& object, std::uint32_t chunk_size, const Stop& stop);
/// Whether its chunks have these hashes. It stops soon after the first that differs.
bool has_hashes(ObjectStore& store, const Object& object, std::uint32_t chunk_size, std::span<const Hash> hashes,
                const Stop& stop);

/// Reads one of ptx's own objects into memory, again if `decode` throws Malformed, since the link may have damaged it.
/// Returns false if it has gone.
bool read_own(ObjectStore& store, const Object& object, const std::function<void(Bytes&)>& decode, const Stop& stop);

}  // namespace ptx::store
