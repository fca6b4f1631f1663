// What the parts of an index add up to, and which parts a change takes. No I/O.
#pragma once

#include <set>

#include "common/store/index_format.hpp"

namespace ptx::store {

/// Which records a reader needs. Those outside checkpoints are always among them.
struct Selection {
  std::string path;          ///< If this lies in a checkpoint, only that one is needed.
  bool newest_only = false;  ///< Only the last few checkpoints of each run, and those that they name as best.
};

/// A part to be written.
struct Draft {
  Label label;
  Part part;
  std::vector<std::string> absorbs;  ///< The parts that it makes needless.
};

class IndexState {
 public:
  /// Takes the parts that the store has now, by name, and forgets what the others said.
  void set_parts(std::map<std::string, Label> labels);
  /// The names of parts that are yet to be read. Ask again after reading them.
  [[nodiscard]] std::vector<std::string> wanted(const Selection& selection) const;
  void add(const std::string& name, Part part);
  /// Takes in what plan() gave, under the names that it was written as.
  void add(std::vector<std::pair<std::string, Draft>> written);

  /// Sets the manifest's ID, phase and records.
  void fill(Manifest& manifest) const;
  /// Whether the parts that were read speak of more than there is.
  [[nodiscard]] bool lacks_a_part() const;
  /// Whether `path` lies in a checkpoint that has not been read.
  [[nodiscard]] bool is_unread(std::string_view path) const;
  /// The runs that have such checkpoints.
  [[nodiscard]] std::set<GroupId> runs_with_unread() const;
  /// Whether a checkpoint at `path` has a higher step than all of those in its run.
  [[nodiscard]] bool is_above_unread(std::string_view path, std::uint64_t step) const;
  [[nodiscard]] bool is_in_group(std::string_view path) const { return group_of(path) != kLoose; }
  [[nodiscard]] Stamp newest_stamp() const;
  /// The parts that a pruned checkpoint has left behind.
  [[nodiscard]] const std::vector<std::string>& needless() const { return needless_; }

  // A writer must have read every part.

  /// Keeps the records at and beneath `path` apart from now on, unless some are in another group already.
  void start_group(std::string_view path, std::optional<std::uint64_t> step);
  /// The parts that make the index say what `manifest` does, the loose one first. `phase` is nothing for a writer
  /// that is no sender. With `rewrite`, what a group has left after damage becomes all that it should have.
  [[nodiscard]] std::vector<Draft> plan(const Manifest& manifest, std::optional<WatchPhase> phase, Stamp stamp,
                                        bool rewrite) const;

 private:
  struct PartInfo {
    Label label;
    bool is_read = false;
    Part counts;  ///< Without its changes.
    std::size_t size = 0;
  };
  using Parts = std::map<std::string, PartInfo>;  ///< From the oldest.

  struct Group {
    Label label;  ///< Of its newest part, or else the one to give its first.
    bool is_stored = false;
    std::vector<const Parts::value_type*> parts;  ///< Those that count, from the oldest.

    [[nodiscard]] bool is_unread() const;
  };

  struct Stored {
    Change change;
    const Parts::value_type* part = nullptr;
  };

  [[nodiscard]] Record as_it_counts(const Change& change) const;
  [[nodiscard]] const Parts::value_type* phase_part() const;
  [[nodiscard]] GroupId group_of(std::string_view path) const;
  [[nodiscard]] std::set<GroupId> newest_groups() const;
  [[nodiscard]] std::map<GroupId, std::uint64_t> count_paths() const;
  [[nodiscard]] std::set<GroupId> short_groups() const;
  [[nodiscard]] std::uint64_t stored_group_count() const;
  [[nodiscard]] std::optional<WatchPhase> phase() const;
  [[nodiscard]] std::map<GroupId, Draft> find_changes(const Manifest& manifest, Stamp stamp) const;
  void absorb_parts(std::map<GroupId, Draft>& drafts) const;

  Parts parts_;
  std::map<GroupId, Group> groups_;
  std::map<std::string, Stored, std::less<>> paths_;
  std::vector<std::string> needless_;
  Stamp watches_ended_ = 0;
};

}  // namespace ptx::store
