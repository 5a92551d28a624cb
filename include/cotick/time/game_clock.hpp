#pragma once

// A clock's alarms wait in the loop's own wheel, and as a rule they ring straight from there. Each is in one of these
// states:
//
//   filed     in the wheel, under the loop's tick on which it will be due if the clock keeps its speed
//   parked    in a queue of the clock's, while that stands still
//   lined up  due, and in a heap that rings it after the wheel has done this tick, in the right order
//
// Pausing or slowing a clock touches no alarm: they come up early, and are then parked or filed anew. Only speeding up
// must fetch the filed ones, and the roster is there to find them.
//
// Invariants: every armed alarm has a seat in the roster; none is filed later than it can be due; one rings straight
// from the wheel only if no other can have to go before it.

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include <cotick/time/alarm.hpp>
#include <cotick/time/roster.hpp>
#include <cotick/time/timeline.hpp>

namespace cotick {
namespace detail {

/// The present tick of `clock`, and the tick on which a delay ends. Null stands for the loop's own clock.
inline std::int64_t now_on(const game_clock* clock) noexcept;
inline std::int64_t deadline_on(const game_clock* clock, delay length) noexcept;

/// A sleep on a game clock, or on the loop's if that is null.
class [[nodiscard("a sleep does nothing until it is awaited")]] clock_sleep : public std::suspend_always, alarm {
 public:
  using waits_by_job = void;
  enum class from : std::uint8_t { now, tick_zero };

  clock_sleep(game_clock* clock, delay length, from start = from::now) noexcept
      : alarm(wake, clock), start_(start), length_(length) {
    rings_if_clock_ends_ = true;
  }
  clock_sleep(clock_sleep&& other) noexcept : clock_sleep(other.clock(), other.length_, other.start_) {}

  void await_suspend(waiter sleeper);
  void await_resume() const {
    if (clock_ended_) [[unlikely]]
      throw_clock_ended();
  }

 protected:
  void sleep_until(waiter sleeper, std::int64_t tick);

 private:
  static void wake(callback_job& self);
  [[noreturn]] static void throw_clock_ended();

  from start_;
  delay length_;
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

  std::int64_t now() const noexcept {
    detail::scheduler::check_thread(home_);
    if (steady_) [[likely]]
      return home_->now() + offset_;
    return ringing_at_ ? *ringing_at_ : timeline_.tick_at(home_->now());
  }

  void pause();
  void resume();
  bool paused() const noexcept { return paused_; }

  /// At 2 it runs twice as fast as the loop. Throws `std::invalid_argument` outside 0 to `largest_scale`.
  void set_scale(double scale);
  double scale() const noexcept { return scale_; }

  detail::clock_sleep sleep_ticks(std::int64_t count) noexcept { return {this, ticks{count}}; }
  detail::clock_sleep sleep_for(delay length) noexcept { return {this, length}; }
  detail::clock_sleep sleep_until(std::int64_t tick) noexcept {
    return {this, ticks{tick}, detail::clock_sleep::from::tick_zero};
  }

 private:
  using alarm = detail::alarm;
  friend alarm;
  friend std::int64_t detail::deadline_on(const game_clock* clock, delay length) noexcept;

  struct place_in_line {
    std::int64_t due;
    std::uint64_t order;
    alarm* waiting;  // It may have been destroyed since, which its seat will show.
    const detail::seat* seat;

    auto operator<=>(const place_in_line&) const = default;
  };

  double speed() const noexcept { return paused_ ? 0 : scale_; }
  std::int64_t deadline_after(delay length) const noexcept {
    if (length.in_ticks()) return detail::ticks_after(now(), length.amount());
    detail::scheduler::check_thread(home_);
    const bool same_ticks = steady_ && on_grid_ && length.amount() != detail::loop::never;
    return same_ticks ? length.deadline(*home_) + offset_ : deadline_by_precise_clock(length);
  }
  std::int64_t deadline_by_precise_clock(delay length) const noexcept;
  void change_speed(bool paused, double scale);

  void add(alarm& added, std::int64_t tick);
  void add_unsteadily(alarm& added);
  void put_away(alarm& waiting);
  void refile_all();
  bool hand_out(alarm& filed);
  void hand_out_unsteadily(alarm& filed);
  void unseat(alarm& leaving) noexcept {
    roster_.release(*leaving.own_seat());
    leaving.cell = nullptr;
  }

  void line_up(alarm& due);
  alarm* take_first_in_line() noexcept;
  void ring_line();
  bool ring(alarm& due);

  // What every sleep touches comes first: the loop prefetches `context_bytes` of it.
  detail::loop* home_;
  std::int64_t offset_;              // At speed 1, its tick minus the loop's.
  std::int64_t in_order_after_ = 0;  // Up to this tick, the wheel may not have its alarms in the order armed.
  std::uint64_t alarms_armed_ = 0;
  bool steady_ = true;   // The speed is 1, and `now` is not held at an alarm's tick.
  bool on_grid_ = true;  // Its ticks begin when the loop's do.
  bool paused_ = false;
  bool has_line_ = false;
  detail::roster roster_;

  detail::timeline timeline_;
  std::optional<std::int64_t> ringing_at_;  // What `now` shows while `ring` runs an alarm.
  double scale_ = 1;
  double filing_speed_ = 1;          // No filed alarm was filed for a lower speed.
  std::int64_t ramp_ends_ = 0;       // Until this tick of the loop, a further rise in speed is expected.
  std::vector<place_in_line> line_;  // A heap, with the earliest first.
  detail::member_job<game_clock, &game_clock::ring_line> ringer_{*this};
  detail::slot parked_;
};

inline std::int64_t detail::now_on(const game_clock* clock) noexcept { return clock != nullptr ? clock->now() : now(); }

inline std::int64_t detail::deadline_on(const game_clock* clock, delay length) noexcept {
  return clock != nullptr ? clock->deadline_after(length) : length.deadline(loop::current());
}

}  // namespace cotick
