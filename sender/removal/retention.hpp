// Which checkpoints --remove-sent may delete. No I/O.
#pragma once

#include <functional>
#include <map>

#include "sender/source/change_tracker.hpp"

namespace ptx::sender {

/// Remembers which checkpoint of each run is the best, since the one that recorded it may be removed.
class Retention {
 public:
  /// The name of the checkpoint that this one records as best, or "".
  using BestIn = std::function<std::string(const Unit&)>;

  explicit Retention(unsigned keep_last) : keep_last_(keep_last) {}

  /// The checkpoints that the destination has answered for, and that are neither among the newest of their run nor its
  /// best. Each must still pass find_unconfirmed().
  std::vector<const Unit*> choose(const ChangeTracker::Units& units, const BestIn& best_in);

 private:
  /// The higher, the newer.
  using Rank = std::pair<std::int64_t, std::uint64_t>;

  struct Best {
    std::string name;
    Rank as_of;
    std::uint32_t as_of_revision = 0;
  };

  void spare(std::vector<const Unit*> run, Rank (*rank)(const Unit&), Best& best, const BestIn& best_in,
             std::vector<std::string>& spared) const;

  unsigned keep_last_;
  std::map<std::string, std::pair<Best, Best>, std::less<>> best_;  ///< For each run, by step and by time.
};

/// A member that the last receipt did not confirm, or null.
const Member* find_unconfirmed(const Unit& unit);

}  // namespace ptx::sender
