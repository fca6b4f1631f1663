// What ptx has recorded in a store about one file or folder that it was asked to send. No I/O.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "common/base/binary.hpp"
#include "common/model/listing.hpp"
#include "common/store/names.hpp"
#include "common/store/object.hpp"
#include "common/store/seal.hpp"

namespace ptx::store {

/// What there is to know of each chunk of a file.
struct ChunkTable {
  std::vector<Hash> hashes;
  std::vector<std::uint64_t> frame_ends;  ///< Offsets in a sealed file's object. Empty for a plain one.
};

/// The object that holds a file's bytes, committed and checked.
struct Content {
  Version version;
  std::uint32_t crc32c = 0;  ///< Of the object.
  std::uint32_t chunk_size = kDefaultChunk;
  std::uint64_t size = 0;  ///< Of the object.
  Hash fingerprint{};      ///< Of the file.
  Hash id{};               ///< Names the objects that are ptx's own: the table, and a sealed file.
  /// Null if it is only in its own object. It adds nothing to the fingerprint, so comparisons leave it out.
  std::shared_ptr<const ChunkTable> table;

  bool operator==(const Content& other) const;
};

/// How well an object matches a record.
enum class Fit : std::uint8_t {
  no,
  unproven,  ///< It has the size and another version, as in a copy of the store, and there is no checksum to ask.
  yes
};

struct Record {
  Entry entry;                     ///< Its path is relative to the prefix, and its revision is 0.
  std::optional<Content> content;  ///< Only for a file, and only once it is up.
  bool pending = false;            ///< An upload has set out to send the file, or a new version, and is not through.
  bool watched = false;            ///< A watch delivered it, so a watch may replace it.
  bool claimed = false;            ///< It is pending for a watch that had the right to write its object.

  [[nodiscard]] Fit fit_of(const Object& object) const;
  /// Whether it stands for something that a receiver can get.
  [[nodiscard]] bool is_delivered() const;
  /// Of its content.
  [[nodiscard]] std::uint64_t chunk_count() const;
  /// Whether cutting the file into chunks of this size gives the recorded ones.
  [[nodiscard]] bool has_chunks_of(std::uint32_t chunk_size) const;
  /// Whether its table is too long for the index.
  [[nodiscard]] bool has_table_apart() const;
  bool operator==(const Record&) const = default;
};

struct Manifest {
  using Records = std::map<std::string, Record, std::less<>>;  ///< By path.

  Layout layout;
  std::optional<Seal> seal;
  RunId id{};  ///< Chosen by the first upload.
  WatchPhase phase = WatchPhase::single;
  Records records;
  Records pruned;  ///< Of checkpoints whose objects are being deleted. A path that `records` has too does not count.

  [[nodiscard]] const Record* find(std::string_view path) const;
  [[nodiscard]] std::string object_name(const Record& record) const;
  /// Empty for a sealed file that is not up.
  [[nodiscard]] std::string object_name(std::string_view path) const;
  /// Content::id for a new version of a file.
  [[nodiscard]] Hash content_id(std::string_view path, const Hash& fingerprint) const;

  /// What a watch puts on the object for `path`, where the store can keep it.
  [[nodiscard]] std::string watch_mark(std::string_view path) const;
  /// Whether a watch wrote this object, which no record describes, and then died or has yet to record it.
  [[nodiscard]] bool is_unrecorded_watch_write(std::string_view path, const Object& object) const;
  /// An entry for each record, in which a file that is pending or not `is_there` is skipped.
  [[nodiscard]] std::vector<Entry> entries(const std::function<bool(const Record&)>& is_there,
                                           const std::vector<std::string>& checkpoints = {}) const;
};

/// Rejects a recorded entry that makes no sense, or has an unsafe path.
void check_entry(const BinaryReader& in, const Entry& entry, bool has_content);
/// Reads the manifest of ptx 1.0.0 into one that has its layout. Throws Malformed.
void decode_manifest_1(ByteView bytes, Manifest& manifest);

}  // namespace ptx::store
