#pragma once

#include <mutex>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "common/model/listing.hpp"
#include "receiver/disk/destination.hpp"

namespace ptx::receiver {

/// What became of an entry in one round. The order counts: undecided, then good, then bad.
enum class FileOutcome : std::uint8_t {
  unselected,  ///< Filtered out.
  deferred,    ///< Left for a later round of a watch.
  pending,     ///< Still being worked on.
  delivered,
  identical,
  omitted,    ///< A link that this disk cannot hold.
  missing,    ///< Only looked for.
  different,  ///< Something else has its name.
  unwritable,
  corrupt,      ///< What the source sends keeps failing its check.
  unavailable,  ///< The source cannot supply it.
  changed       ///< The source cannot supply it, but its next listing may.
};

inline bool is_held(FileOutcome outcome) {
  return outcome == FileOutcome::delivered || outcome == FileOutcome::identical;
}

/// Enough of a local file's status to notice an edit.
struct SizeAndTime {
  std::uint64_t size = 0;
  std::int64_t mtime_ns = 0;

  static std::optional<SizeAndTime> of(const std::optional<fs::Status>& status) {
    return status ? std::optional(SizeAndTime{status->size, status->mtime_ns}) : std::nullopt;
  }
  bool operator==(const SizeAndTime&) const = default;
};

/// What an earlier round of this run did with a path, so that the next need not read the file again.
struct EarlierOutcome {
  RunId run{};
  std::uint32_t revision = 0;
  FileOutcome outcome = FileOutcome::pending;
  std::optional<RunId> had_by;      ///< The run of the source that had the very version that has the name.
  std::optional<SizeAndTime> seen;  ///< Of what had the name when the round ended.
  std::uint64_t size = 0;
};

using History = std::unordered_map<Hash, EarlierOutcome, HashKey>;

/// Which versions of which files a watch has delivered, kept on disk so that a restarted receiver still tells a file
/// that it may update from one that the user has edited. Thread-safe.
class Ledger {
 public:
  /// Reads the ledger of a claimed destination, if it has one. Marks of a source with another `identity` never match.
  Ledger(const Destination& destination, const Hash& identity);

  /// Stands for one content at one path.
  [[nodiscard]] Hash mark(std::string_view path, std::span<const Hash> chunk_hashes) const;
  [[nodiscard]] Hash mark_of_link(std::string_view path, std::string_view target) const;
  /// Says besides that this run of the source had that content.
  static Hash mark_of_run(const Hash& mark, const RunId& run);

  [[nodiscard]] bool empty() const;
  [[nodiscard]] bool contains(const Hash& mark) const;
  /// Durable when it returns. Call it before the files get their names.
  void add(std::span<const Hash> marks);
  /// Deletes the ledger of a watch that has ended.
  static void remove(const Destination& destination);

 private:
  const Destination& destination_;
  const Hash identity_;
  mutable std::mutex mutex_;
  std::unordered_set<Hash, HashKey> marks_;
  std::uint64_t end_ = 0;
};

}  // namespace ptx::receiver
