#pragma once

#include <chrono>
#include <cstdint>

#include <cotick/time/game_clock.hpp>

namespace cotick {
namespace detail {

/// The ticks on which the beats of a fixed rate fall. Each is worked out from the start, so rounding never adds up.
class cadence {
 public:
  /// Throws `std::invalid_argument` if `period` is shorter than a tick.
  cadence(std::int64_t start, delay period);

  /// Starts now. A period given as a duration starts on the tick boundary, so that no beat comes early.
  static cadence starting_now(const game_clock* clock, delay period);

  std::int64_t tick_of(std::int64_t beat) const noexcept;
  std::int64_t last_beat_by(std::int64_t tick) const noexcept;
  std::chrono::duration<double> period() const noexcept;

 private:
  std::int64_t start_;
  std::int64_t numerator_;  // The period in ticks, as a fraction.
  std::int64_t denominator_ = 1;
};

}  // namespace detail

struct ticker_options {
  /// How many frames that a stall missed are run back to back. The rest are skipped.
  std::int64_t catch_up = 0;
};

/// Paces a loop at a fixed rate that never drifts, counted from when it was made.
///
/// A period that is no whole number of ticks gives uneven frames at the right average rate.
class ticker {
 public:
  using bound_to_loop = void;

  struct frame {
    std::int64_t number;                 ///< 1 for the first. Skipped frames count too.
    std::chrono::duration<double> step;  ///< The period.
    std::int64_t missed;                 ///< How many frames were skipped just before this one.
  };

  /// Throws `std::invalid_argument` if `period` is shorter than a tick.
  explicit ticker(delay period, ticker_options options = {}) : ticker(nullptr, period, options) {}
  ticker(game_clock& clock, delay period, ticker_options options = {}) : ticker(&clock, period, options) {}

  class [[nodiscard("a ticker does nothing until it is awaited")]] frame_wait : public detail::clock_sleep {
   public:
    using as_task = task<frame>;

    explicit frame_wait(ticker& owner) noexcept
        : clock_sleep(owner.clock_, ticks{0}, from::tick_zero), ticker_(&owner) {}

    void await_suspend(detail::waiter sleeper);
    frame await_resume() const;

    /// For a function that returns this wait as its task.
    operator task<frame>() const { return run(*ticker_); }

   private:
    static task<frame> run(ticker& owner) { co_return co_await owner.next(); }

    ticker* ticker_;
  };

  /// Waits for the next frame.
  frame_wait next() noexcept { return frame_wait(*this); }

 private:
  ticker(game_clock* clock, delay period, ticker_options options);

  game_clock* clock_;
  detail::cadence cadence_;
  std::int64_t catch_up_;
  std::int64_t last_frame_ = 0;
};

}  // namespace cotick
