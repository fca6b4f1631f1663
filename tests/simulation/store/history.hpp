// What was saved, what was confirmed, and what somebody has asked to delete. It knows nothing of a store's records.
#pragma once

#include <algorithm>
#include <deque>
#include <set>

#include "tests/unit/support/files.hpp"

namespace ptx::test {

/// One version of a checkpoint folder or a file.
struct Version {
  using Set = std::set<const Version*>;

  std::size_t number = 0;
  std::string name;   ///< Below `run`.
  unsigned step = 0;  ///< Zero for a file.
  Tree files;         ///< By what follows the name in their paths.
  Set earlier;        ///< What its machine had before it, with all that came before that.
  Set replaces;       ///< What its writer meant it to take the place of.
  /// The checkpoint that its trainer's state calls the best, if any.
  const Version* best = nullptr;
  bool overwrites = false;
  bool is_given_up = false;  ///< `rm` or `prune --keep-last 0` has been asked to delete it.
  bool is_confirmed = false;
};

class History {
 public:
  /// `keep_last` is zero if nobody prunes.
  explicit History(unsigned keep_last) : keep_last_(keep_last) {}

  Version& add() { return versions_.emplace_back(Version{.number = versions_.size()}); }
  [[nodiscard]] const std::deque<Version>& versions() const { return versions_; }
  Version& at(std::size_t number) { return versions_.at(number); }

  /// Null unless one version has all these files. It may have more.
  [[nodiscard]] const Version* find(std::string_view name, const Tree& files) const {
    const auto found = std::find_if(versions_.begin(), versions_.end(), [&](const Version& version) {
      return version.name == name &&
             std::includes(version.files.begin(), version.files.end(), files.begin(), files.end());
    });
    return found == versions_.end() ? nullptr : &*found;
  }

  /// Whether a checkpoint that none of the others follows calls `version` the best.
  [[nodiscard]] static bool is_best(const Version& version, const Version::Set& present) {
    return std::ranges::any_of(present, [&](const Version* last) {
      const auto follows = [&](const Version* other) { return other->step != 0 && other->earlier.contains(last); };
      return last->best == &version && std::ranges::none_of(present, follows);
    });
  }

  /// Adds the versions that may be absent: they are given up, or what was meant to take their place is there, or may be
  /// absent itself.
  [[nodiscard]] Version::Set with_excused(Version::Set present) const {
    for (std::size_t before = SIZE_MAX; std::exchange(before, present.size()) != present.size();) {
      for (const Version& version : versions_) {
        if (!present.contains(&version) && (version.is_given_up || gives_way(version, present)))
          present.insert(&version);
      }
    }
    return present;
  }

 private:
  [[nodiscard]] bool gives_way(const Version& old, const Version::Set& present) const {
    std::set<unsigned> later_steps;
    for (const Version* other : present) {
      if (other->name == old.name && (other->overwrites || other->replaces.contains(&old))) return true;
      if (old.step != 0 && other->step > old.step && other->earlier.contains(&old)) later_steps.insert(other->step);
    }
    return keep_last_ != 0 && later_steps.size() >= keep_last_;
  }

  unsigned keep_last_;
  std::deque<Version> versions_;
};

}  // namespace ptx::test
