#pragma once

#include "common/base/retry.hpp"
#include "common/checkpoint/wholeness.hpp"
#include "receiver/source.hpp"

namespace ptx::receiver {

/// How often a file that keeps changing is tried, outside a watch.
inline constexpr unsigned kMostRounds = 3;

/// What a receiver says to its source before and after a round, and how long it keeps trying. One thread at a time.
class Dialogue {
 public:
  /// What the format of a file that has arrived says of it.
  using Format = std::function<checkpoint::Wholeness(const Entry&)>;

  /// The references must outlive this.
  Dialogue(Source& source, Session& session);

  /// These two try for as long as it takes.
  std::shared_ptr<const Listing> list(bool await_change = false);
  void end_round(const Receipt& receipt);

  /// A sender takes the last receipt only if the source has not changed under the transfer, and otherwise this throws
  /// StaleListing. When it does not answer, this returns what arrived and may have been in the middle of a save: what
  /// is cut short, or of unknown format and fresh.
  std::vector<FileReport> end_transfer(const Listing& listing, const Receipt& receipt, const Format& format);
  /// Gives up soon, and in silence.
  void tell_of_failure(const std::string& message);

 private:
  Source& source_;
  Session& session_;
  Retrier retrier_;
};

}  // namespace ptx::receiver
