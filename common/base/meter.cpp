#include "common/base/meter.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/base/text.hpp"

namespace ptx {

Meter::Meter(const Clock& clock) : clock_(clock), progressed_at_(clock.now()), sampled_at_(clock.now()) {}

void Meter::set_activity(Activity activity, std::string_view reason) {
  const std::lock_guard lock(mutex_);
  progress_.activity = activity;
  progress_.reason = reason;
}

void Meter::set_file(std::string_view path) {
  const std::lock_guard lock(mutex_);
  progress_.file = path;
}

void Meter::set_position(std::uint64_t bytes_done, std::uint64_t bytes_total) {
  const std::lock_guard lock(mutex_);
  progress_.bytes_done = std::min(bytes_done, bytes_total);
  progress_.bytes_total = bytes_total;
}

void Meter::set_delivered_until(std::chrono::system_clock::time_point time) {
  const std::lock_guard lock(mutex_);
  progress_.delivered_until = time;
}

void Meter::note_news(std::chrono::system_clock::time_point time) {
  const std::lock_guard lock(mutex_);
  progress_.last_news = std::max(progress_.last_news.value_or(time), time);
}

void Meter::hold_up(Activity activity, std::string_view reason) {
  const std::lock_guard lock(mutex_);
  held_up_ = activity;
  hold_up_reason_ = reason;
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

std::pair<std::uint64_t, std::uint64_t> Meter::position() const {
  const std::lock_guard lock(mutex_);
  return {progress_.bytes_done, progress_.bytes_total};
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

Progress Meter::sample() {
  constexpr double kMemorySeconds = 10;
  constexpr double kLongestEstimate = 366 * 24 * 3600;
  const std::lock_guard lock(mutex_);
  Progress progress = progress_;
  if (held_up_) {
    progress.activity = *held_up_;
    progress.reason = hold_up_reason_;
  }
  if (progress.last_news && (progress.activity == Activity::watching || progress.activity == Activity::waiting)) {
    const auto age = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now() - *progress.last_news);
    progress.reason += cat("; last news ", format_duration(std::max(age, 0s)), " ago");
  }

  const Instant now = clock_.now();
  const bool moving = progress.activity == Activity::moving;
  if (moving) {
    const double seconds = to_seconds(now - sampled_at_);
    const double decay = std::exp(-seconds / kMemorySeconds);
    recent_bytes_ = recent_bytes_ * decay + static_cast<double>(progress.bytes_moved - moved_at_sample_);
    recent_seconds_ = recent_seconds_ * decay + seconds;
  }
  sampled_at_ = now;
  moved_at_sample_ = progress.bytes_moved;
  if (!moving || recent_seconds_ <= 0 || recent_bytes_ <= 0) return progress;

  // Link bytes arrive smoothly, but file bytes a chunk at a time, so the first are scaled to stand for the second.
  const double gain = std::max(1.0, static_cast<double>(carried_) / static_cast<double>(progress.bytes_moved));
  progress.bytes_per_second = gain * recent_bytes_ / recent_seconds_;
  const double left = static_cast<double>(progress.bytes_total - progress.bytes_done) / progress.bytes_per_second;
  if (progress.bytes_total != 0 && left < kLongestEstimate) {
    progress.time_left = std::chrono::seconds(std::llround(left));
  }
  return progress;
}

}  // namespace ptx
