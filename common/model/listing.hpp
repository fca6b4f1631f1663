#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/base/problem.hpp"
#include "common/model/hash.hpp"
#include "common/model/limits.hpp"
#include "common/model/ranges.hpp"
#include "common/model/save.hpp"

namespace ptx {

using EntryIndex = std::uint32_t;
/// Chunks are numbered across a whole listing, in the order of its entries.
using ChunkIndex = std::uint32_t;

/// The values are part of the wire protocol.
enum class EntryKind : std::uint8_t {
  file = 0,
  folder = 1,
  link = 2,
  skipped = 3,     ///< Something that the source cannot supply, listed so that both ends can name it.
  checkpoint = 4,  ///< A folder that must appear whole or not at all. Its contents follow it directly.
};

/// What few entries have.
struct Extras {
  std::string target;  ///< Of a link, or the name that a file such as DeepSpeed's `latest` holds.

  // Of a skipped entry.
  Problem problem;
  bool relist = false;  ///< A new listing may do better.

  // Of a file or folder: what a sender has learned, and a receiver cannot tell from names.
  std::uint64_t holes = 0;            ///< About so much of this file takes no space on the sender's disk.
  std::optional<Hash> first_version;  ///< The fingerprint that this file had when the sender started.

  bool operator==(const Extras&) const = default;
};

/// Holds Extras as a value, at the cost of one pointer while they are empty.
class SharedExtras {
 public:
  SharedExtras() = default;
  SharedExtras(Extras extras) : held_(extras == kEmpty ? nullptr : std::make_shared<const Extras>(std::move(extras))) {}

  const Extras& operator*() const { return held_ ? *held_ : kEmpty; }
  const Extras* operator->() const { return &**this; }
  bool operator==(const SharedExtras& other) const { return held_ == other.held_ || **this == *other; }

  /// As in `set(&Extras::holes, 5)`. Copies keep the old value.
  template <typename Field>
  void set(Field Extras::* field, std::type_identity_t<Field> value) {
    if ((**this).*field == value) return;
    Extras changed = **this;
    changed.*field = std::move(value);
    *this = std::move(changed);
  }

 private:
  static inline const Extras kEmpty{};

  std::shared_ptr<const Extras> held_;
};

struct Entry {
  std::string path;  ///< Raw bytes, relative, with '/' between components.
  EntryKind kind = EntryKind::file;
  Role role = Role::other;
  std::uint16_t mode = 0644;
  /// Within one run of a source, an equal path and revision promise equal content.
  std::uint32_t revision = 0;
  std::uint64_t size = 0;  ///< Zero for all but files.
  std::int64_t mtime_ns = 0;
  SharedExtras extras;
  SharedSave save;  ///< Null unless it belongs to one.

  [[nodiscard]] bool is_folder() const { return kind == EntryKind::folder || kind == EntryKind::checkpoint; }
  [[nodiscard]] const std::string& target() const { return extras->target; }
  [[nodiscard]] const Problem& problem() const { return extras->problem; }
  [[nodiscard]] Reason reason() const { return problem().code; }
  /// Whether it was skipped although it has data, and not for being a kind of thing that is never sent.
  [[nodiscard]] bool lacks_data() const { return kind == EntryKind::skipped && reason() != Reason::never_sent; }
  /// Whether it is or lies in a folder that is a save.
  [[nodiscard]] bool is_in_save_folder() const { return save && save->is_folder; }
  /// The file or folder directly in its save's run that it is or lies in. It must have a save.
  [[nodiscard]] std::string_view top_of_save() const {
    return std::string_view(path).substr(0, path.find('/', save->run.size() + 1));
  }
  bool operator==(const Entry&) const = default;
};

inline Entry skipped_entry(std::string path, Problem problem) {
  return {.path = std::move(path), .kind = EntryKind::skipped, .extras = Extras{.problem = std::move(problem)}};
}

/// What stands for `entry` where that cannot be supplied. It stays a member of its save, which is then not whole.
inline Entry skipped_entry(const Entry& entry, Problem problem) {
  Entry skipped = skipped_entry(entry.path, std::move(problem));
  skipped.save = entry.save;
  skipped.role = entry.role;
  return skipped;
}

/// Why a source may have more than it lists. No filter rules it out.
struct SourceProblem {
  std::string path;  ///< Of what it concerns, which need not be listed. It is only ever shown.
  Problem problem;

  [[nodiscard]] FileReport report() const { return make_report(path, 0, FileStatus::undelivered, problem); }
  bool operator==(const SourceProblem&) const = default;
};

inline std::chrono::system_clock::time_point time_of(const Entry& entry) {
  using Time = std::chrono::system_clock::time_point;
  return Time(std::chrono::duration_cast<Time::duration>(std::chrono::nanoseconds(entry.mtime_ns)));
}

/// Whether the entry was written so shortly before `time_ns` that its writer may only have paused.
inline bool is_fresh(const Entry& entry, std::int64_t time_ns) {
  constexpr std::int64_t kLongestPauseNs = 60'000'000'000;
  return entry.mtime_ns >= std::max(time_ns, INT64_MIN + kLongestPauseNs) - kLongestPauseNs;
}

/// The values are part of the wire protocol.
enum class WatchPhase : std::uint8_t {
  single = 0,     ///< An ordinary transfer.
  watching = 1,   ///< One round of a watch, with more to come.
  last_round = 2  ///< The end of a watch.
};

struct ListingHeader {
  RunId run{};
  std::uint32_t chunk_size = kDefaultChunk;
  WatchPhase phase = WatchPhase::single;

  bool operator==(const ListingHeader&) const = default;
};

/// Where a chunk lies.
struct ChunkPlace {
  EntryIndex entry = 0;
  std::uint64_t offset = 0;
  std::uint32_t size = 0;
};

/// What a source offers, in the order in which it should arrive. Immutable, and safe by construction: within the
/// limits, every path confined, none twice, and none beneath anything but a folder. Folders may be left implicit.
class Listing {
 public:
  /// Throws Malformed if the entries are not safe.
  Listing(ListingHeader header, std::vector<Entry> entries, std::vector<SourceProblem> problems = {});

  /// Throws Malformed.
  static Listing decode(ByteView bytes);
  [[nodiscard]] Bytes encode() const;

  [[nodiscard]] const ListingHeader& header() const { return header_; }
  [[nodiscard]] std::uint32_t chunk_size() const { return header_.chunk_size; }
  [[nodiscard]] std::span<const Entry> entries() const { return entries_; }
  [[nodiscard]] const std::vector<SourceProblem>& problems() const { return problems_; }
  [[nodiscard]] const Entry& operator[](EntryIndex entry) const { return entries_[entry]; }
  [[nodiscard]] EntryIndex size() const { return static_cast<EntryIndex>(entries_.size()); }

  [[nodiscard]] ChunkIndex chunk_count() const { return first_chunks_.back(); }
  [[nodiscard]] Range chunks_of(EntryIndex entry) const { return {first_chunks_[entry], first_chunks_[entry + 1]}; }
  /// `chunk` must be below chunk_count().
  [[nodiscard]] ChunkPlace place_of(ChunkIndex chunk) const;
  /// The entry and those that directly follow it and lie beneath it.
  [[nodiscard]] Range subtree_of(EntryIndex entry) const;

 private:
  void check_paths() const;

  ListingHeader header_;
  std::vector<Entry> entries_;
  std::vector<SourceProblem> problems_;
  std::vector<ChunkIndex> first_chunks_;  ///< One more than there are entries.
};

/// Files and their bytes. Links count as files, and folders do not.
struct Tally {
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;

  void add(const Entry& entry);
  static Tally of(std::span<const Entry> entries);
  bool operator==(const Tally&) const = default;
};

}  // namespace ptx
