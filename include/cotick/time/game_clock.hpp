#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include <cotick/time/delay.hpp>

namespace cotick {

class game_clock;

namespace detail {

class alarm;

/// A map and not a wheel, because a room has few timers and an idle clock must be small.
using alarm_queue =
    std::multimap<std::int64_t, alarm*, std::less<>, pool_allocator<std::pair<const std::int64_t, alarm*>>>;

/// The present tick of `clock`, and the tick on which a delay ends. Null stands for the loop's own clock.
std::int64_t now_on(const game_clock* clock) noexcept;
std::int64_t deadline_on(const game_clock* clock, delay length) noexcept;

/// A job that runs on a tick of a game clock, or of the loop if `clock` is null.
class alarm : public callback_job {
 public:
  alarm(function ring, game_clock* clock) noexcept : callback_job(ring), clock_(clock) {}
  ~alarm() { disarm(); }

  game_clock* clock() const noexcept { return clock_; }
  bool armed() const noexcept { return queued_ || pending(); }

  /// Ticks are those of the alarm's own clock.
  std::int64_t due() const noexcept { return queued_ ? place_->first : deadline(); }

  void arm(std::int64_t tick);
  void disarm() noexcept;

  /// The cheap way to arm a pending alarm anew, touching only its first 32 bytes. Returns false if it does not apply.
  bool try_restart(delay length) {
    loop& home = loop::current();
    if (home_id_ != home.id() || !restarts_in_place || !pending()) [[unlikely]]
      return false;
    home.reschedule(*this, length.deadline(home));
    return true;
  }

  bool was_ever_armed() const noexcept { return home_id_ != 0; }

  bool restarts_in_place = false;

 protected:
  bool rings_if_clock_ends_ = false;
  bool clock_ended_ = false;

 private:
  friend game_clock;

  bool queued_ = false;
  std::uint32_t home_id_ = 0;
  game_clock* clock_;
  alarm_queue::iterator place_;
};

class [[nodiscard("a sleep does nothing until it is awaited")]] clock_sleep : public std::suspend_always, alarm {
 public:
  /// Sleeps for `length` from the tick `from`, or from the moment it is awaited.
  clock_sleep(game_clock* clock, delay length, std::optional<std::int64_t> from = {}) noexcept
      : alarm(wake, clock), length_(length), from_(from) {
    rings_if_clock_ends_ = true;
  }
  clock_sleep(clock_sleep&& other) noexcept : clock_sleep(other.clock(), other.length_, other.from_) {}

  void await_suspend(task_handle sleeper);
  void await_resume() const;

 private:
  static void wake(callback_job& self);

  delay length_;
  std::optional<std::int64_t> from_;
  task_base* sleeper_ = nullptr;
};

}  // namespace detail

/// A clock that can be paused and scaled, such as a room's. At scale 1 its ticks are as long as the loop's.
///
/// It has its own sleeps, and drives any `timer` or `ticker` that is constructed with it. It does no work on a tick
/// when nothing is due. Declare it before the timers and tasks that use it: if it is destroyed first, its timers are
/// cancelled, and its sleeps throw `std::system_error`.
class game_clock : detail::immovable {
 public:
  using bound_to_loop = void;
  static constexpr double largest_scale = 1000;

  /// Starts at tick 0, running. Needs a loop on this thread.
  game_clock() noexcept;
  ~game_clock();

  std::int64_t now() const noexcept;

  void pause();
  void resume();
  bool paused() const noexcept { return paused_; }

  /// At 2 it runs twice as fast as the loop. Throws `std::invalid_argument` outside 0 to `largest_scale`.
  void set_scale(double scale);
  double scale() const noexcept { return scale_; }

  detail::clock_sleep sleep_ticks(std::int64_t count) noexcept { return {this, ticks{count}}; }
  detail::clock_sleep sleep_until(std::int64_t tick) noexcept { return {this, ticks{tick}, 0}; }
  detail::clock_sleep sleep_for(delay length) noexcept { return {this, length}; }

 private:
  friend detail::alarm;
  friend std::int64_t detail::deadline_on(const game_clock* clock, delay length) noexcept;

  double speed() const noexcept { return paused_ ? 0 : scale_; }
  long double time_at(long double loop_tick) const noexcept;
  std::int64_t tick_at(std::int64_t loop_tick) const noexcept;
  std::int64_t deadline_after(delay length) const noexcept;
  void change_speed(bool paused, double scale);
  void add(detail::alarm& added, std::int64_t tick);
  void remove(detail::alarm& removed) noexcept;
  void schedule_earliest();
  void ring_due_alarms();

  detail::loop* home_;
  double scale_ = 1;
  bool paused_ = false;

  // The clock read `base_time_` on the loop's tick `base_tick_`, and has kept one speed since.
  long double base_time_ = 0;
  std::int64_t base_tick_;

  std::optional<std::int64_t> ringing_at_;  // What `now` shows while an alarm rings.
  bool* destroyed_ = nullptr;
  detail::alarm_queue alarms_;
  detail::member_job<game_clock, &game_clock::ring_due_alarms> earliest_{*this};
};

}  // namespace cotick
