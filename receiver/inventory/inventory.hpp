#pragma once

#include <atomic>
#include <optional>
#include <set>
#include <vector>

#include "common/fs/confined.hpp"
#include "common/model/replace_policy.hpp"
#include "receiver/inventory/outcomes.hpp"

namespace ptx::receiver {

inline const Problem kDiffers{Reason::differs, "a different file has its name; --overwrite replaces it"};
inline const Problem kAlias{Reason::name_clash,
                            "this disk does not tell its name from another's; receive it into another folder"};

/// A partial file that belongs to no listed path, as after a rename at the source.
struct Orphan {
  std::string name;  ///< In Destination::partials().
  std::uint64_t size = 0;
};

/// What the destination had for one entry when the round began.
struct Target {
  std::optional<fs::Status> existing;    ///< What has the entry's name.
  std::optional<SizeAndTime> published;  ///< Set by the publisher.
  std::uint64_t partial_bytes = 0;
  std::uint64_t partial_allocated = 0;
  /// Once its partial file has been used it is never made anew: if someone deleted it, that would leave holes.
  std::atomic<bool> partial_in_use = false;
  std::optional<Origin> origin;  ///< Of `existing`, once it has been asked for.
  bool is_completed = false;     ///< `existing` is taken for the start of the file.
  bool in_checkpoint = false;
  bool closed = false;  ///< It was dropped, or is with the publisher. Guarded by the SharedPlanner.

  [[nodiscard]] bool has_file() const { return existing && existing->kind == fs::Kind::file; }
  [[nodiscard]] bool has_file_of(std::uint64_t size) const { return has_file() && existing->size == size; }
};

/// A look at the destination that reads no file's contents.
class Inventory {
 public:
  /// Settles what needs no more than this look: entries that the source skipped, that an earlier round dealt with, or
  /// that something is in the way of.
  Inventory(const Job& job, Outcomes& outcomes);

  [[nodiscard]] Target& operator[](EntryIndex entry) { return targets_[entry]; }
  [[nodiscard]] const Target& operator[](EntryIndex entry) const { return targets_[entry]; }

  /// In a watch, leaves all but the first checkpoint, or the first few hundred megabytes, for later rounds. So a
  /// backlog is confirmed piece by piece, and a new checkpoint goes ahead of it.
  void defer_backlog();
  /// Whether some pending entry is absent, or shorter than listed.
  [[nodiscard]] bool lacks_anything() const;
  [[nodiscard]] const std::vector<Orphan>& orphans() const { return orphans_; }

 private:
  void look_at(EntryIndex entry, fs::Confined& tree);
  void refuse_shared_substitutes();
  void refuse_twins();
  void look_at_partials();
  void look_at_partial(EntryIndex entry, const std::set<std::string>& names);
  void apply_earlier_outcome(EntryIndex entry);

  const Job& job_;
  Outcomes& outcomes_;
  std::vector<Target> targets_;
  std::vector<Orphan> orphans_;
  std::string absent_folder_;
};

}  // namespace ptx::receiver
