#pragma once

#include <map>
#include <set>
#include <string>

#include "sender/source/tracker.hpp"

namespace ptx::sender {

/// --remove-sent. The only code in ptx that deletes at the source. One thread at a time.
class Remover {
 public:
  /// The higher, the newer.
  using Rank = std::pair<std::int64_t, std::uint64_t>;

  Remover(const WatchOptions& options, Session& session) : options_(options), session_(session) {}

  /// Removes each checkpoint that is confirmed in full, is still just as it was listed, and is neither among the
  /// newest of its run nor recorded as the best.
  void sweep(Tracker& tracker);

 private:
  struct Best {
    std::string name;
    Rank as_of;
    std::uint32_t as_of_revision = 0;
  };

  void spare(const Tracker& tracker, std::vector<const Unit*> checkpoints, Rank (*rank)(const Unit&), Best& best,
             std::set<std::string>& spared) const;
  void sweep_run(Tracker& tracker, const std::string& folder, const std::vector<const Unit*>& checkpoints);
  bool remove(const Root& root, const Unit& unit);

  const WatchOptions& options_;
  Session& session_;
  /// For each folder of checkpoints, by step and by time. Kept here because the one that recorded it may be removed.
  std::map<std::string, std::pair<Best, Best>> best_;
};

}  // namespace ptx::sender
