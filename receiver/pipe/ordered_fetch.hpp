#pragma once

#include "common/base/session.hpp"
#include "receiver/source.hpp"

namespace ptx::receiver {

/// The source cannot supply a file as it was listed. what() is the reason.
class Undeliverable : public Error {
 public:
  Undeliverable(const Problem& problem, bool may_relist)
      : Error(ErrorKind::remote, problem.text), reason(problem.code), relist(may_relist) {}

  Reason reason;
  bool relist;  ///< A new listing may offer it again.
};

/// Has the engine's lanes fetch one file, and hands its chunks on in order, with a bounded window of them in memory.
/// They are verified unless the source has only a WholeFileCheck. `taken` has the hashes of the chunks that `take` has
/// had so far, from any listing, and is kept up to date. Those are not fetched again, and the file must start with
/// them. Throws Undeliverable or StaleListing.
void fetch_in_order(Source& source, const Listing& listing, EntryIndex entry, Session& session,
                    std::vector<Hash>& taken, const std::function<void(Bytes)>& take);

}  // namespace ptx::receiver
