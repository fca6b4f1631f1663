// What ptx records in a bucket about one file or folder that it was asked to send. docs/buckets.md gives the format.
#pragma once

#include <map>

#include "common/gcs/object.hpp"
#include "common/model/listing.hpp"

namespace ptx::gcs {

class Connection;

inline constexpr std::uint64_t kMostManifestBytes = 256 * kMiB;

/// The object that holds a file's bytes, committed and checked.
struct Content {
  Generation generation = 0;
  std::uint32_t crc32c = 0;
  std::uint32_t chunk_size = kDefaultChunk;
  std::vector<Hash> hashes;

  bool operator==(const Content&) const = default;
};

struct Record {
  Entry entry;                     ///< Its path is relative to the prefix, and its revision is 0.
  std::optional<Content> content;  ///< Only for a file, and only once it is up.
  bool pending = false;            ///< An upload has set out to send the file, or a new version, and is not through.
  bool watched = false;            ///< A watch delivered it, so a watch may replace it.

  /// Whether `object` has the recorded bytes. A copy of the bucket has them under other generations.
  [[nodiscard]] bool is_stored_in(const Object& object) const;
  bool operator==(const Record&) const = default;
};

struct Manifest {
  RunId id{};  ///< Chosen when the manifest is first written.
  WatchPhase phase = WatchPhase::single;
  std::map<std::string, Record, std::less<>> records;  ///< By path.

  /// Throws Malformed, also for an unsafe path.
  static Manifest decode(ByteView bytes);
  /// Throws Malformed if decode() would refuse the result for its size.
  [[nodiscard]] Bytes encode() const;

  [[nodiscard]] const Record* find(std::string_view path) const;
  /// What a watch puts on the object for `path`. It shows whose the object is if the watch dies before recording it.
  [[nodiscard]] std::string watch_mark(std::string_view path) const;
  bool operator==(const Manifest&) const = default;
};

/// A manifest as it was found in a bucket.
struct StoredManifest {
  Generation generation = 0;  ///< 0 if there is none.
  Manifest manifest;
  std::string fault;  ///< Why it cannot be read, if it cannot. Safe to print.
};

/// Outlasts a bad link and rewrites of the manifest. Throws Refusal.
StoredManifest fetch_manifest(Connection& connection, const std::string& name);

}  // namespace ptx::gcs
