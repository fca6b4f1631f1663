#pragma once

#include <deque>
#include <mutex>

#include "common/base/clock.hpp"

namespace ptx {

/// How much silence counts as a stall, judged by how long answers have been taking. It reads no clock. Thread-safe.
class Patience {
 public:
  /// `least` is the user's stall time.
  explicit Patience(Duration least) : least_(least) {}

  /// Of the recent answers, or zero if there is none.
  [[nodiscard]] Duration quickest() const;
  [[nodiscard]] Duration slowest() const;
  /// Ample for an answer like the recent ones.
  [[nodiscard]] Duration usual() const;
  /// How long the next attempt should wait. It doubles while attempts go unanswered, in case answers have become
  /// slower. After a minute or more it starts over, so that a link which was dead is soon found to be back.
  [[nodiscard]] Duration limit() const;

  void note_answer(Duration waited);
  /// Attempts that gave up side by side count once, since `limit` then is an earlier one.
  void note_no_answer(Duration limit);

 private:
  const Duration least_;
  mutable std::recursive_mutex mutex_;
  std::deque<Duration> recent_;
  unsigned factor_ = 1;
};

}  // namespace ptx
