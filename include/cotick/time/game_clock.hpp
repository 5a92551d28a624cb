#pragma once

// A clock's alarms wait in the loop's own wheel, *filed* under the tick of the loop on which they will be due if the
// clock keeps its speed. At scale 1, and undisturbed, they ring straight from there.
//
// Any other alarm that the wheel brings up is *sorted* into the clock's map, which rings it at its time and in its
// order. So pausing or slowing a clock touches no alarm: they come up early, once, and then wait in the map. Only
// speeding up must fetch the filed ones, and the roster is there to find them.
//
// Invariants: no alarm is filed later than it can be due; an alarm rings straight from the wheel only if the map has
// none that is due as early.

#include <cstdint>
#include <optional>
#include <vector>

#include <cotick/time/alarm.hpp>

namespace cotick {
namespace detail {

/// The present tick of `clock`, and the tick on which a delay ends. Null stands for the loop's own clock.
std::int64_t now_on(const game_clock* clock) noexcept;
std::int64_t deadline_on(const game_clock* clock, delay length) noexcept;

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
    return steady_ ? home_->now() + offset_ : unsteady_now();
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

  /// Holds a filed alarm, or else the number of the next empty seat, marked by its lowest bit.
  using seat = std::uintptr_t;
  static constexpr std::uint32_t no_seat = UINT32_MAX;

  double speed() const noexcept { return paused_ ? 0 : scale_; }
  long double time_at(long double loop_tick) const noexcept;
  std::int64_t tick_at(std::int64_t loop_tick) const noexcept;
  std::int64_t loop_tick_of(std::int64_t tick) const noexcept;
  std::int64_t unsteady_now() const noexcept;
  std::int64_t deadline_after(delay length) const noexcept;
  void change_speed(bool paused, double scale);

  void add(alarm& added, std::int64_t tick);
  void file(alarm& added, std::int64_t loop_tick);
  void unseat(alarm& filed) noexcept;
  bool hand_out(alarm& filed);
  void sort_in(alarm& added);
  void sort_in_all_filed();
  void unsort(alarm& sorted) noexcept;
  void schedule_earliest();
  void ring_after_the_wheel();
  void on_earliest();
  void ring_sorted_alarms();

  // What every sleep touches comes first, to share a cache line.
  detail::loop* home_;
  std::int64_t offset_;  // At speed 1, its tick minus the loop's.
  std::int64_t first_sorted_ = detail::loop::never;
  std::uint64_t alarms_armed_ = 0;
  std::uint32_t empty_seat_ = no_seat;
  bool steady_ = true;   // The speed is 1, and the map is not ringing.
  bool on_grid_ = true;  // Its ticks begin when the loop's do.
  bool paused_ = false;
  bool rings_next_ = false;  // `earliest_` is in the ready queue.
  std::vector<seat> roster_;

  double scale_ = 1;
  double slowest_filing_ = 1;  // No filed alarm was filed at a lower speed.

  // The clock read `base_time_` on the loop's tick `base_tick_`, and has kept one speed since.
  long double base_time_ = 0;
  std::int64_t base_tick_;

  std::optional<std::int64_t> ringing_at_;  // What `now` shows while a sorted alarm rings.
  bool* destroyed_ = nullptr;
  detail::sorted_alarms sorted_;
  detail::member_job<game_clock, &game_clock::on_earliest> earliest_{*this};
};

}  // namespace cotick
