#pragma once

#include <memory>

#include <cotick/base/callback.hpp>
#include <cotick/time/game_clock.hpp>
#include <cotick/time/ticker.hpp>

namespace cotick {

/// Calls a function after a delay, once or repeatedly. Destroying the timer cancels it.
///
/// Restarting allocates nothing, so one timer can serve as an idle timeout that every packet pushes back. The callback
/// may restart or destroy its own timer. An exception that escapes it goes to the error hook.
class timer : detail::alarm {
 public:
  using bound_to_loop = void;

  timer() noexcept : alarm(ring, nullptr) {}
  /// A timer that follows `clock` instead of the loop.
  explicit timer(game_clock& clock) noexcept : alarm(ring, &clock) {}
  ~timer();

  /// Both replace whatever the timer was set to do.
  void start(delay length, callback function);
  /// The rate never drifts, and calls that a stall missed are skipped. Throws if `period` is shorter than a tick.
  void start_repeating(delay period, callback function);

  /// Calls the last function given to the timer after `length` from now, even if it has fired or was cancelled.
  /// A repeating timer goes on at its period from there.
  void restart(delay length) {
    if (!try_restart(length)) restart_slowly(length);
  }

  void cancel() noexcept { disarm(); }

  bool pending() const noexcept { return armed(); }

  /// The ticks until it fires, or 0 if it is not pending.
  ticks remaining() const noexcept;

 private:
  struct rhythm : detail::pooled {
    rhythm(delay length, detail::cadence rate) noexcept : period(length), beats(rate) {}
    delay period;
    detail::cadence beats;
  };

  static void ring(callback_job& job);
  void set(std::int64_t tick, callback function, std::unique_ptr<rhythm> repeat);
  void restart_slowly(delay length);
  void check_clock() const noexcept;

  callback function_;
  std::unique_ptr<rhythm> rhythm_;
};

}  // namespace cotick
