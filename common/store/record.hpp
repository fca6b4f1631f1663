// What ptx writes down in a store about one file or folder that it was asked to send. No I/O.
#pragma once

#include <memory>

#include "common/model/listing.hpp"
#include "common/store/object.hpp"

namespace ptx::store {

/// Stands for a record, a branch, a seat or a path.
using Tag = std::array<std::uint8_t, 8>;
Tag tag_of(std::string_view text);

/// What there is to know of each chunk of a file.
struct ChunkTable {
  std::vector<Hash> hashes;
  std::vector<std::uint64_t> frame_ends;  ///< Offsets in a sealed file's object. Empty for a plain one.
};

/// A file's bytes, and the object that holds them, which is their *home*.
struct Content {
  /// Of the home. A claim has one only for an object that another tool wrote, and that stays if the claim is dropped.
  Version version;
  std::uint32_t crc32c = 0;  ///< Of the object.
  std::uint32_t chunk_size = kDefaultChunk;
  std::uint64_t size = 0;                   ///< Of the object.
  Hash fingerprint{};                       ///< Of the file.
  Hash id{};                                ///< Names the objects under .ptx: the table, and a hidden home.
  bool is_hidden = false;                   ///< The home lies under .ptx, and the plain name has at most a copy.
  std::shared_ptr<const ChunkTable> table;  ///< Null if it is kept apart.

  /// False if what the store says of `object` rules out that it has these bytes.
  [[nodiscard]] bool may_fit(const Object& object) const;
};

struct StoredFile {
  Entry entry;                     ///< Its path starts with the root's name. It has no row and no revision.
  std::optional<Content> content;  ///< Every file of a commit has one.
  std::uint64_t age = 0;           ///< The number of the commit that brought this version.
  bool is_cut = false;             ///< By its own format.

  /// Whether it is a file or a link.
  [[nodiscard]] bool has_data() const { return !entry.is_folder() && entry.kind != EntryKind::skipped; }
  [[nodiscard]] bool has_data_of(const StoredFile& other) const;
  [[nodiscard]] std::uint64_t chunk_count() const;
  /// Whether cutting the file into chunks of this size gives the recorded ones.
  [[nodiscard]] bool has_chunks_of(std::uint32_t chunk_size) const;
  /// Whether its table is too long for a commit.
  [[nodiscard]] bool has_table_apart() const;
};

/// The values of these two are part of the format.
enum class RecordKind : std::uint8_t { claim, commit, drop };
enum class Phase : std::uint8_t {
  single,
  watching,
  finished,
  interrupted,  ///< An ordinary send has written since a watch that never finished.
};

/// Says that a record is about one machine's part of a save.
struct Share {
  std::uint32_t index = 0;
  std::uint32_t count = 1;  ///< 1 for any other record.
  Tag whole{};              ///< Of a commit. The parts of one save have it in common.
  bool is_short = false;    ///< That commit lacks some of its part.

  static Share of(const Save& row);
  /// Only then may two records name one object, so that a machine need not read the records of the others.
  [[nodiscard]] bool is_like(const Share& other) const {
    return index == other.index && (count > 1) == (other.count > 1);
  }
  bool operator==(const Share&) const = default;
};

/// What the name of a record says, so that a reader can choose from a list.
struct Label {
  RecordKind kind = RecordKind::commit;
  /// A commit's is above all that its writer had seen. A claim's is below that of any commit under it.
  std::uint64_t number = 0;
  Phase phase = Phase::single;
  Tag id{};
  Tag name{};                  ///< Of a save's path, or of a commit's first.
  Tag series{};                ///< Zero unless a later save with this tag makes it needless to --latest.
  std::uint64_t sequence = 0;  ///< Orders the saves of a branch, and by their highest the branches.
  Share share;

  bool operator==(const Label&) const = default;
};

/// A branch, as far as one of its saves.
struct Ancestor {
  Tag branch{};
  std::uint64_t sequence = 0;
};

/// A claim, a commit or a drop. It is never rewritten.
struct Record {
  Label label;
  /// Runs of ptx share it only if they are on one machine, one after the other. Zero if an earlier format had this.
  Tag seat{};
  /// What a claim is about to upload or to build on, what a commit holds, or what a drop may delete or copy.
  /// A claim whose files have no content only says that they are to come.
  std::vector<StoredFile> files;
  std::vector<Tag> targets;  ///< The commits that a commit replaces, or the records that a drop deletes.
  std::vector<Tag> spares;   ///< Of a drop: the commits that it knows to have been made under the claims it drops.
  Tag claim{};               ///< The one that a commit was made under.

  // Only for the commit of a save.
  SharedSave row;
  Tag branch{};
  std::vector<Ancestor> ancestors;
  std::uint64_t started = 0;  ///< The highest number in the store when its sender began.
  std::int64_t shift = 0;     ///< What copies between stores have added to its sequence.

  [[nodiscard]] const Tag& id() const { return label.id; }
  [[nodiscard]] bool is(RecordKind kind) const { return label.kind == kind; }
  [[nodiscard]] bool is_part() const { return label.share.count > 1; }
  /// Whether a save is finished and has all its files.
  [[nodiscard]] bool is_whole() const;
  /// When a save got its present files.
  [[nodiscard]] std::uint64_t age() const;
  /// Its sequence in the store that it was sent to. Descent goes by this, so that it is the same in every copy.
  [[nodiscard]] std::uint64_t first_sequence() const { return label.sequence - shift; }
  /// Whether this save is `other`, or follows from it.
  [[nodiscard]] bool descends_from(const Record& other) const;
};

/// Whether two saves are counted, and by names of one kind.
bool share_a_series(const Save& a, const Save& b);
/// For Label::series, once the commit has its row and files.
Tag series_of(const Record& commit);

}  // namespace ptx::store
