#include "common/base/meter.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/base/text.hpp"

namespace ptx {

Meter::Meter(const Clock& clock) : clock_(clock), progressed_at_(clock.now()), sampled_at_(clock.now()) {}

void Meter::set_activity(Activity activity, Problem reason) {
  const std::lock_guard lock(mutex_);
  progress_.activity = activity;
  progress_.reason = std::move(reason.text);
  progress_.code = reason.code;
}

void Meter::set_file(std::string_view path) {
  const std::lock_guard lock(mutex_);
  progress_.file = path;
}

void Meter::move_to(std::uint64_t bytes_done, std::uint64_t bytes_total) {
  progress_.bytes_done = std::min(bytes_done, bytes_total);
  progress_.bytes_total = bytes_total;
  carried_at_position_ = carried_;
}

void Meter::set_position(std::uint64_t bytes_done, std::uint64_t bytes_total) {
  const std::lock_guard lock(mutex_);
  move_to(bytes_done, bytes_total);
  is_rechecking_ = false;
}

void Meter::set_rechecked_position(std::uint64_t bytes_done, std::uint64_t bytes_total) {
  const std::lock_guard lock(mutex_);
  move_to(bytes_done, bytes_total);
  is_rechecking_ = true;
  progress_.activity = Activity::checking;
  progress_.reason.clear();
  progress_.code = Reason::none;
}

void Meter::set_arriving(std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  arriving_ = bytes;
}

void Meter::follow(std::uint64_t bytes_done, std::uint64_t bytes_total, const Outlook& outlook) {
  const std::lock_guard lock(mutex_);
  const bool is_first_settled = !outlook.rechecking && std::exchange(may_fall_, false);
  const bool stands = bytes_total == progress_.bytes_total && !is_first_settled;
  move_to(stands ? std::max(bytes_done, progress_.bytes_done) : bytes_done, bytes_total);
  outlook_ = outlook;
  followed_at_ = clock_.now();
}

void Meter::follow_anew() {
  const std::lock_guard lock(mutex_);
  may_fall_ = true;
}

void Meter::set_delivered_until(std::chrono::system_clock::time_point time) {
  const std::lock_guard lock(mutex_);
  progress_.delivered_until = time;
}

void Meter::note_news(std::chrono::system_clock::time_point time) {
  const std::lock_guard lock(mutex_);
  progress_.last_news = std::max(progress_.last_news.value_or(time), time);
}

void Meter::hold_up(Activity activity, Problem reason) {
  const std::lock_guard lock(mutex_);
  held_up_ = activity;
  hold_up_reason_ = std::move(reason);
}

void Meter::clear_hold_up() {
  const std::lock_guard lock(mutex_);
  held_up_.reset();
}

void Meter::count_moved(std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  progress_.bytes_moved += bytes;
  held_up_.reset();
}

void Meter::count_carried(std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  carried_ += bytes;
  progressed_at_ = clock_.now();
}

void Meter::count_repaired(std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  repaired_ += bytes;
}

void Meter::note_progress() {
  const std::lock_guard lock(mutex_);
  progressed_at_ = clock_.now();
}

void Meter::suspend_timeout() {
  const std::lock_guard lock(mutex_);
  timeout_suspended_ = true;
}

void Meter::resume_timeout() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(timeout_suspended_, false)) progressed_at_ = clock_.now();
}

Standing Meter::standing() const {
  const std::lock_guard lock(mutex_);
  Standing standing{progress_.bytes_done, progress_.bytes_total, outlook_};
  standing.outlook.rechecking = is_rechecking_;
  return standing;
}

std::uint64_t Meter::carried() const {
  const std::lock_guard lock(mutex_);
  return carried_;
}

std::uint64_t Meter::moved() const {
  const std::lock_guard lock(mutex_);
  return progress_.bytes_moved;
}

std::uint64_t Meter::repaired() const {
  const std::lock_guard lock(mutex_);
  return repaired_;
}

Duration Meter::since_progress() const {
  const std::lock_guard lock(mutex_);
  return timeout_suspended_ ? Duration::zero() : clock_.now() - progressed_at_;
}

void Meter::Average::add(double more_bytes, double more_seconds, double memory_seconds) {
  const double decay = std::exp(-more_seconds / memory_seconds);
  bytes = bytes * decay + more_bytes;
  seconds = seconds * decay + more_seconds;
}

void Meter::estimate(Progress& progress, double seconds, double bytes) {
  constexpr double kShortMemory = 10;
  constexpr double kLongMemory = 120;
  constexpr double kLongestEstimate = 366 * 24 * 3600;
  // The wait for the first byte says nothing of the rate.
  if (shown_.bytes + bytes <= 0) return;
  shown_.add(bytes, seconds, kShortMemory);
  lasting_.add(bytes, seconds, std::clamp(outlook_.seconds_left / 2.0, kShortMemory, kLongMemory));

  // Link bytes arrive smoothly, but file bytes a chunk at a time, so the first are scaled to stand for the second.
  const std::uint64_t moved_for_carried = progress.bytes_moved - std::min(progress.bytes_moved - 1, arriving_);
  const double gain = std::max(1.0, static_cast<double>(carried_at_position_) / static_cast<double>(moved_for_carried));
  progress.bytes_per_second = gain * shown_.rate();
  const double bytes_left = static_cast<double>(progress.bytes_total - progress.bytes_done) / gain;
  const double left = std::max(0.0, bytes_left - static_cast<double>(arriving_)) / lasting_.rate();
  outlook_ = {};
  if (progress.bytes_total == 0 || !(left < kLongestEstimate)) return;
  progress.time_left = std::chrono::seconds(std::llround(left));
  outlook_.bytes_per_second = static_cast<std::uint64_t>(progress.bytes_per_second);
  outlook_.seconds_left = static_cast<std::uint32_t>(progress.time_left->count());
}

Progress Meter::sample() {
  const std::lock_guard lock(mutex_);
  Progress progress = progress_;
  if (held_up_) {
    progress.activity = *held_up_;
    progress.reason = hold_up_reason_.text;
    progress.code = hold_up_reason_.code;
  }
  if (progress.last_news && (progress.activity == Activity::watching || progress.activity == Activity::waiting)) {
    const auto age = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now() - *progress.last_news);
    progress.reason += cat("; last news ", format_duration(std::max(age, 0s)), " ago");
  }

  const Instant now = clock_.now();
  const double seconds = to_seconds(now - std::exchange(sampled_at_, now));
  const std::uint64_t bytes = progress.bytes_moved - std::exchange(moved_at_sample_, progress.bytes_moved);
  if (progress.activity != Activity::moving) return progress;
  if (!followed_at_) {
    estimate(progress, seconds, static_cast<double>(bytes));
  } else if (outlook_.bytes_per_second != 0) {
    const auto age = std::chrono::round<std::chrono::seconds>(now - *followed_at_);
    progress.bytes_per_second = static_cast<double>(outlook_.bytes_per_second);
    progress.time_left = std::max(std::chrono::seconds(outlook_.seconds_left) - age, 0s);
  }
  return progress;
}

}  // namespace ptx
