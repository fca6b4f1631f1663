#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/base/problem.hpp"
#include "common/base/stop.hpp"
#include "common/checkpoint/wholeness.hpp"
#include "common/fs/file.hpp"
#include "common/model/hash.hpp"

namespace ptx::sender {

/// Why a file cannot be sent as it was listed.
struct Trouble {
  Problem problem;
  bool relist = false;  ///< A new listing may do better.
  bool disk_may_recover = false;
};

inline const Trouble kChanged{{Reason::changing, "it kept changing while it was being sent"}, true};
inline const Trouble kVanished{{Reason::vanished, "it was deleted or renamed at the source"}, true};

inline Problem cannot_read(const fs::SystemError& error) {
  return {Reason::unreadable, "the source cannot read it: " + error.reason()};
}

/// One version of one file: the one that was there when it was listed. Its chunk hashes are kept once known, so that
/// every later read can be held to them. Thread-safe.
class SourceFile {
 public:
  SourceFile(std::string disk_path, const fs::Status& listed) : disk_path_(std::move(disk_path)), listed_(listed) {}
  virtual ~SourceFile() = default;

  /// Null for a file on a disk. Any other is read through this, by one thread. It throws Unreadable.
  using Fetch = std::function<void(std::uint64_t offset, MutableByteView into)>;
  [[nodiscard]] virtual Fetch fetcher(const Stop& /*stop*/) { return nullptr; }

  [[nodiscard]] const std::string& disk_path() const { return disk_path_; }
  [[nodiscard]] const fs::Status& listed() const { return listed_; }
  /// Whether its name says that it grows at its end, which makes any prefix of it worth having.
  [[nodiscard]] bool is_log() const;

  [[nodiscard]] std::optional<Hash> known_hash(std::uint32_t chunk) const;
  /// Returns false if the chunk is known to have another hash.
  [[nodiscard]] bool learn_hash(std::uint32_t chunk, const Hash& hash);

  /// Looks at its head or tail, once. `name` is the one that it is listed under. The answer is `unknown` if the file
  /// has changed before that. Throws fs::SystemError.
  virtual checkpoint::Wholeness wholeness(std::string_view name);

  [[nodiscard]] std::optional<Trouble> trouble() const;
  void set_trouble(const Trouble& trouble);

  /// The descriptor that was left open, or else a new one. Throws fs::SystemError.
  [[nodiscard]] std::shared_ptr<const fs::File> open() const;
  /// Leaves the file open, unless it is pinned, so that it can still be read after it is deleted. Throws
  /// fs::SystemError.
  void leave_open();
  /// From now on `copy` is read in its place. All of its hashes must be known.
  void pin(fs::File copy);
  /// Lets go of that descriptor or the copy.
  void release();

  /// Until let_go(), this version stays readable whatever release() does. It is kept open, which outlasts a deletion.
  /// Or it is copied into `folder` if that is not empty, which outlasts a write too. Throws fs::SystemError.
  void keep(const std::string& folder, const Stop& stop);
  void let_go();
  [[nodiscard]] bool is_kept() const;
  /// Of what open() gave. A kept copy answers for the version that it has.
  [[nodiscard]] fs::Status status_of(const fs::File& opened) const;

 private:
  const std::string disk_path_;
  const fs::Status listed_;
  mutable std::mutex mutex_;
  std::vector<std::optional<Hash>> hashes_;
  std::unique_ptr<Trouble> trouble_;
  std::shared_ptr<const fs::File> open_;
  std::shared_ptr<const fs::File> kept_;
  std::weak_ptr<const fs::File> copy_;
  std::optional<checkpoint::Wholeness> wholeness_;
};

}  // namespace ptx::sender
