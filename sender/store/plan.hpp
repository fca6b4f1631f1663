// What a batch comes to: which entries the store has, which it refuses, and the commits for the rest. No I/O.
#pragma once

#include "common/store/journal.hpp"
#include "sender/store/branches.hpp"
#include "sender/store/parcel.hpp"

namespace ptx::sender {

/// The versions of files that this sender has had at its source, and so may replace unasked.
class OwnVersions {
 public:
  void add(const store::StoredFile& file) { marks_.insert(mark_of(file)); }
  [[nodiscard]] bool has(const store::StoredFile& file) const { return marks_.contains(mark_of(file)); }

 private:
  static Hash mark_of(const store::StoredFile& file);

  std::set<Hash> marks_;
};

struct Plan {
  /// A file of a commit, whose object or table may not be there yet.
  struct Upload {
    Outgoing* member = nullptr;
    std::size_t commit = 0;
    std::size_t file = 0;
  };

  Branches branches;                   ///< As they are once the commits are made.
  std::vector<store::Record> commits;  ///< One that has no row comes last.
  std::vector<Upload> uploads;
  store::KnownSet builds_on;      ///< The commits whose objects these name too.
  std::vector<std::string> kept;  ///< The paths of what stays beside its successor.
};

/// Also sets each member's outcome, to what it is once the commits are made. The members must have been inspected since
/// the last look. The journal only hands out IDs.
Plan make_plan(Batch& batch, store::Journal& journal, const Branches& branches, const OwnVersions& own);

}  // namespace ptx::sender
