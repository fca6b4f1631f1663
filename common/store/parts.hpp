// Saves that several machines have each committed a part of. No I/O.
#pragma once

#include "common/store/view.hpp"

namespace ptx::store {

/// The visible commits of one save.
struct Parts {
  std::vector<KnownPtr> read;  ///< One for each machine whose commit has been read, in order.
  bool are_all_there = false;
  /// The lowest of any part. So a part that lands late does not make its save newer than one that began after it.
  std::uint64_t sequence = 0;
};

/// By Share::whole.
std::map<Tag, Parts> group_parts(const View::Records& records);
/// The one save that they make. Its row and its line of descent are those of the first part. Of a path that several
/// have, it takes the version that was written last, since the others may be left from a restore.
std::shared_ptr<Known> join(const Parts& parts);
/// Sets what depends on the parts that have not been read, and on the last look.
void update_joined(Known& save, const Parts& parts);

/// Whether a save lacks the part of some machine.
inline bool lacks_parts(const Known& save) { return !save.parts.empty() && !save.is_whole(); }
/// Whether a whole checkpoint of its run came after it.
bool is_passed(const Known& save, std::span<const Known* const> run);
/// The parts of saves that nothing will be resumed from: those that a whole save of their name has replaced and, unless
/// `keep_last` is 0, those that still lack a part when so many later saves are whole.
std::vector<KnownPtr> find_outdone_parts(const View& view, unsigned keep_last);

}  // namespace ptx::store
