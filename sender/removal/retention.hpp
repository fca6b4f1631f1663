// Which checkpoints --remove-sent may delete. No I/O.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "sender/source/change_tracker.hpp"
#include "sender/source/evidence.hpp"

namespace ptx::sender {

/// Remembers which checkpoint of each run is the best, since the one that recorded it may be removed.
class Retention {
 public:
  /// The name of the checkpoint that this one records as best, or "". Nothing if that cannot be known just now.
  using BestIn = std::function<std::optional<std::string>(const Unit&)>;

  explicit Retention(unsigned keep_last) : keep_last_(keep_last) {}

  /// The checkpoints that are called `checkpoint-N` or declared, that the destination has answered for, and that are
  /// not among the newest of their run, its best, or pointed to. Each must still pass find_unconfirmed().
  std::vector<const Unit*> choose(const ChangeTracker::Units& units, const BestIn& best_in, SourceDisk& disk);

 private:
  /// The higher, the newer.
  using Rank = std::pair<std::int64_t, std::uint64_t>;

  struct Best {
    std::string name;
    Rank as_of;
    std::uint32_t as_of_revision = 0;
  };

  void spare(std::vector<const Unit*> run, Rank (*rank)(const Unit&), Best& best, const BestIn& best_in,
             std::set<const Unit*>& spared) const;

  unsigned keep_last_;
  std::map<std::string, std::pair<Best, Best>, std::less<>> best_;  ///< For each run, by step and by time.
};

/// A member that the last receipt did not confirm, or null.
const Member* find_unconfirmed(const Unit& unit);

/// A glob for each series of what look like checkpoints, and would be removed only if --checkpoints declared them.
std::set<std::string> find_undeclared_series(const ChangeTracker::Units& units);

}  // namespace ptx::sender
