#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/clock.hpp"
#include "common/base/problem.hpp"
#include "ptx/ptx.hpp"

namespace ptx {

/// How a receiver sees its transfer going. A sender cannot tell, because its bytes vanish into buffers.
struct Outlook {
  bool rechecking = false;
  std::uint64_t bytes_per_second = 0;  ///< 0 if it is not known yet, and `seconds_left` then means nothing.
  std::uint32_t seconds_left = 0;
  bool operator==(const Outlook&) const = default;
};

/// What a receiver tells its sender with each request.
struct Standing {
  std::uint64_t bytes_done = 0;
  std::uint64_t bytes_total = 0;
  Outlook outlook;
};

/// Gathers what a transfer's threads are doing into Progress snapshots. Thread-safe.
class Meter {
 public:
  explicit Meter(const Clock& clock);

  void set_activity(Activity activity, Problem reason = {});
  void set_file(std::string_view path);
  void set_position(std::uint64_t bytes_done, std::uint64_t bytes_total);
  /// For a position that is climbing back to where it was, and must not be taken for a loss. It shows as `checking`.
  void set_rechecked_position(std::uint64_t bytes_done, std::uint64_t bytes_total);
  /// Bytes that have arrived of chunks that are not whole yet. They count toward the time left alone.
  void set_arriving(std::uint64_t bytes);
  /// Shows the receiver's position, rate and time left in place of this end's own.
  /// Its requests overtake one another, so the position within one total only rises, except as below.
  void follow(std::uint64_t bytes_done, std::uint64_t bytes_total, const Outlook& outlook);
  /// A receiver begins, and may hold less than the last one. The first position after its recheck may be a lower one.
  void follow_anew();
  void set_delivered_until(std::chrono::system_clock::time_point time);
  /// Its age then shows while the activity is `watching`. An earlier time than the last one is ignored.
  void note_news(std::chrono::system_clock::time_point time);

  /// Shows a hold-up in place of the activity, until bytes move or it is cleared.
  void hold_up(Activity activity, Problem reason);
  void clear_hold_up();

  /// Payload bytes as they cross the link.
  void count_moved(std::uint64_t bytes);
  /// File bytes that those came to, which is more when they were compressed.
  void count_carried(std::uint64_t bytes);
  void count_repaired(std::uint64_t bytes);
  /// Restarts the clock of Options::timeout. count_carried() does too.
  void note_progress();
  /// Stops that clock until resume_timeout().
  void suspend_timeout();
  void resume_timeout();

  /// Its rate and time left are those of the last sample().
  [[nodiscard]] Standing standing() const;
  [[nodiscard]] std::uint64_t moved() const;
  [[nodiscard]] std::uint64_t carried() const;
  [[nodiscard]] std::uint64_t repaired() const;
  [[nodiscard]] Duration since_progress() const;
  /// Also advances the smoothed rate, so call it at a steady pace.
  Progress sample();

 private:
  /// A ratio of two sums that decay together, so that it is right from the first sample.
  struct Average {
    void add(double more_bytes, double more_seconds, double memory_seconds);
    [[nodiscard]] double rate() const { return seconds > 0 ? bytes / seconds : 0; }

    double bytes = 0;
    double seconds = 0;
  };

  void move_to(std::uint64_t bytes_done, std::uint64_t bytes_total);
  void estimate(Progress& progress, double seconds, double bytes);

  const Clock& clock_;
  mutable std::mutex mutex_;
  Progress progress_;
  std::optional<Activity> held_up_;
  Problem hold_up_reason_;
  std::uint64_t carried_ = 0;
  std::uint64_t repaired_ = 0;
  Instant progressed_at_;
  bool timeout_suspended_ = false;

  bool is_rechecking_ = false;
  std::uint64_t arriving_ = 0;
  std::uint64_t carried_at_position_ = 0;  ///< A chunk that was carried since then is still in `arriving_`.
  Instant sampled_at_;
  std::uint64_t moved_at_sample_ = 0;
  Average shown_;
  Average lasting_;  ///< For the time left. It looks about as far back as that looks ahead.
  Outlook outlook_;
  std::optional<Instant> followed_at_;  ///< Set if `outlook_` is the other end's.
  bool may_fall_ = false;
};

}  // namespace ptx
