// Which branch each new save of a sender belongs to, and where in it. No I/O.
#pragma once

#include <set>

#include "common/checkpoint/table.hpp"
#include "common/store/view.hpp"

namespace ptx::sender {

/// A sender's saves of one run form a branch, which goes on from the newest stored save that its source holds. Nothing
/// else tells that run from another experiment. A counter that goes back starts a branch with no parent. Cheap to copy.
class Branches {
 public:
  /// `started` is the highest number in the store as the sender begins.
  explicit Branches(std::uint64_t started) : started_(started) {}

  void begin_round(const checkpoint::Table& table);
  [[nodiscard]] bool has_tip(const std::string& run) const { return tips_.contains(run); }
  /// Whether the last save of a line of descent is this sender's newest, or follows from one that it has sent.
  [[nodiscard]] bool ends_in(const store::Record& last) const;
  /// The source holds `commit`, as its save `row`.
  void go_on_from(const store::Record& commit, const Save& row);
  /// The source no longer has this save, so a later one of its name is another.
  void note_left(const Save& row) { left_.insert(row.path()); }

  /// Whether a save of the name of `old` would be that step saved again, and not part of another experiment.
  [[nodiscard]] bool is_saved_again(const store::Known& old, const store::View& view) const;
  /// Sets the branch, ancestors, sequence and series of a commit that has its row, files, number and targets.
  void place(store::Record& commit, const store::View& view);

 private:
  struct Rank {
    std::size_t older = 0;  ///< How many saves of its run come after it in the table.
    bool is_superseded = false;
  };
  using Ranks = std::map<std::pair<std::string, std::string>, Rank>;  ///< By run and key.

  /// The newest save of a run. Its commit has no files.
  struct Tip {
    store::Record commit;
    bool is_own = false;
  };

  [[nodiscard]] const Rank* place_of(const Save& row) const;
  [[nodiscard]] std::optional<std::size_t> distance_behind(const Tip& tip, const Save& row) const;
  [[nodiscard]] const Tip* parent_for(const store::Record& commit, std::span<const store::Known* const> run) const;
  [[nodiscard]] std::uint64_t sequence_for(const store::Record& commit, std::span<const store::Known* const> run) const;

  std::uint64_t started_;
  std::shared_ptr<const Ranks> places_;
  std::map<std::string, Tip> tips_;  ///< By run.
  std::set<std::string> left_;       ///< By path.
};

}  // namespace ptx::sender
