#pragma once

#include <algorithm>
#include <deque>
#include <optional>

#include "common/base/bytes.hpp"
#include "common/base/clock.hpp"

namespace ptx::store::s3 {

/// Decides how much may be under way to a bucket: sent, or being sent, and not yet confirmed.
///
/// A part's size is fixed before the link has shown anything, since some providers want equal parts. So parts stay
/// small, and their number adapts. While a part waits for its answer the link could carry others, so the window is
/// wider by twice what the link carried during one such wait. That grows until the link is full, and is next to nothing
/// on a link that is near or slow. A cut loses all that is under way, so after one the window is a small share of what
/// gets through between cuts.
class PartWindow {
 public:
  /// How many bytes, of all objects together.
  [[nodiscard]] std::uint64_t bytes(Instant now) const {
    const std::uint64_t wanted = std::min(kUsualBytes + extra(now), kMostBytes);
    return has_been_cut_ ? std::clamp(carried_ / 8, kFewestBytes, wanted) : wanted;
  }
  /// How many parts of one object.
  [[nodiscard]] std::uint64_t lanes(Instant now, std::uint64_t part_size) const {
    return std::min(kUsualLanes + extra(now) / part_size, kMostLanes);
  }

  void note_round_trip(Duration round_trip) { round_trip_ = round_trip; }
  void note_sent(Instant now, std::uint64_t size) {
    sent_.emplace_back(now, size);
    while (sent_.front().first < now - wait()) sent_.pop_front();
  }
  /// The time from the last byte of a full part to its answer. The shortest counts, since the others include queues.
  void note_wait(Duration wait) { shortest_wait_ = std::min(wait, shortest_wait_.value_or(wait)); }
  void note_stored(std::uint64_t size) { carried_ += size; }
  /// Call for each part that was lost. So one stale connection costs little, and a link that drops costs much.
  void note_cut() {
    has_been_cut_ = true;
    carried_ /= 2;
  }

 private:
  static constexpr std::uint64_t kUsualLanes = 4;
  /// Each takes three descriptors, of the 256 that macOS allows.
  static constexpr std::uint64_t kMostLanes = 48;
  static constexpr std::uint64_t kFewestBytes = 10 * kMiB;
  static constexpr std::uint64_t kUsualBytes = 40 * kMiB;
  static constexpr std::uint64_t kMostBytes = 240 * kMiB;

  /// Until a part has shown it, the guess is a round trip to connect, one to answer and one to commit.
  [[nodiscard]] Duration wait() const { return shortest_wait_.value_or(3 * round_trip_); }
  [[nodiscard]] std::uint64_t extra(Instant now) const {
    std::uint64_t recent = 0;
    for (const auto& [when, size] : sent_) recent += when >= now - wait() ? size : 0;
    return 2 * recent;
  }

  Duration round_trip_{};
  std::optional<Duration> shortest_wait_;
  std::deque<std::pair<Instant, std::uint64_t>> sent_;
  std::uint64_t carried_ = 0;
  bool has_been_cut_ = false;
};

}  // namespace ptx::store::s3
