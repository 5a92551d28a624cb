#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include <cotick/io/driver.hpp>
#include <cotick/task/job.hpp>

namespace cotick::detail {

/// Tells which tick it is, as cheaply as the driver allows.
///
/// It has three sources. While the driver is *quiet*, the tick's timeout has not come, so the last answer stands.
/// Otherwise it reads the coarse clock, which may be a few milliseconds behind. After each poll it reads the precise
/// one.
class tick_clock {
 public:
  using nanoseconds = std::chrono::nanoseconds;

  tick_clock(const driver& source, nanoseconds tick) noexcept : driver_(source), tick_(tick) { start(source.clock()); }

  /// Makes `origin` the beginning of tick 0.
  void start(nanoseconds origin) noexcept {
    origin_ = origin;
    coarse_time_ = driver_.coarse_clock();
  }

  std::int64_t now() noexcept {
    if (is_quiet()) return now_;
    const nanoseconds reading = driver_.coarse_clock();
    if (reading != coarse_time_) [[unlikely]]
      now_ = std::max(now_, tick_at(coarse_time_ = reading));
    return now_;
  }

  /// Reads the precise clock, and returns its time.
  nanoseconds synchronize() noexcept {
    const nanoseconds time = driver_.clock();
    now_ = std::max(now_, tick_at(time));
    coarse_time_ = driver_.coarse_clock();
    return time;
  }

  /// If so, `last_tick` is the present one, and the precise time lies inside it.
  bool is_quiet() const noexcept { return driver_.is_quiet(); }

  /// These two are as of the latest reading, and read nothing.
  std::int64_t last_tick() const noexcept { return now_; }
  nanoseconds coarse_time() const noexcept { return coarse_time_; }

  nanoseconds elapsed() const noexcept { return driver_.clock() - origin_; }
  nanoseconds start_of(std::int64_t tick) const noexcept { return origin_ + tick * tick_; }
  std::int64_t tick_at(nanoseconds time) const noexcept { return (time - origin_) / tick_; }

 private:
  const driver& driver_;
  std::int64_t now_ = 0;
  nanoseconds coarse_time_{};
  nanoseconds tick_;
  nanoseconds origin_{};
};

/// Ends a phase of the turn, so that the others get theirs: after `most` steps, or once the clock has been seen to
/// move and at least `least` have run. It never reads a clock itself.
class phase_budget {
 public:
  phase_budget(const tick_clock& clock, std::size_t least, std::size_t most) noexcept
      : clock_(clock), began_(clock.coarse_time()), least_(least), most_(most) {}

  void spend(std::size_t steps) noexcept { spent_ += steps; }
  bool is_used_up() const noexcept { return spent_ >= most_ || (clock_.coarse_time() != began_ && spent_ >= least_); }

 private:
  const tick_clock& clock_;
  std::chrono::nanoseconds began_;
  std::size_t least_;
  std::size_t most_;
  std::size_t spent_ = 0;
};

/// Ends a phase a fixed time after it is first asked. Each question reads the precise clock.
class time_budget {
 public:
  time_budget(const tick_clock& clock, std::chrono::nanoseconds length) noexcept : clock_(&clock), length_(length) {}

  bool is_used_up() noexcept {
    const std::chrono::nanoseconds time = clock_->elapsed();
    began_ = std::min(began_, time);
    return time - began_ >= length_;
  }

 private:
  const tick_clock* clock_;
  std::chrono::nanoseconds length_;
  std::chrono::nanoseconds began_ = std::chrono::nanoseconds::max();
};

/// Notices a step that has held up a tick, from how far the clock has moved since the step before.
class slow_step_watch {
 public:
  /// A `threshold` of zero turns it off.
  slow_step_watch(const tick_clock& clock, std::chrono::nanoseconds threshold) noexcept
      : clock_(clock), threshold_(threshold) {}

  /// Excuses the time up to the clock's latest reading, such as that spent in a poll.
  void restart() noexcept { seen_ = clock_.coarse_time(); }

  /// Call it after each step that has read the clock. `origin` is null for a callback.
  void judge(const task_origin* origin) {
    if (clock_.coarse_time() != seen_) [[unlikely]]
      judge_slowly(origin);
  }

  std::uint64_t slow_steps() const noexcept { return slow_steps_; }

 private:
  void judge_slowly(const task_origin* origin);

  const tick_clock& clock_;
  std::chrono::nanoseconds seen_{};
  std::chrono::nanoseconds threshold_;
  std::chrono::nanoseconds next_warning_ = std::chrono::nanoseconds::min();
  std::uint64_t slow_steps_ = 0;
};

}  // namespace cotick::detail
