// Puts a watch's units before checkpoint::decide_retention(). No I/O.
#pragma once

#include "sender/source/change_tracker.hpp"

namespace ptx::sender {

class RemovalChoice {
 public:
  struct Choice {
    /// The units of each save that may go. Each must still pass find_unconfirmed().
    std::vector<std::vector<const Unit*>> saves;
    std::vector<Notice> warnings;
  };

  explicit RemovalChoice(unsigned keep_last) : keep_last_(keep_last) {}

  Choice choose(const ChangeTracker& tracker);

 private:
  unsigned keep_last_;
  /// By run, the latest save if that was chosen, since what it records as the best must stay after it has gone.
  std::map<std::string, SharedSave> last_chosen_;
};

/// A member that the last receipt did not confirm, or null.
const Member* find_unconfirmed(const Unit& unit);

}  // namespace ptx::sender
