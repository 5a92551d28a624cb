#include <cotick/time/ticker.hpp>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

namespace cotick {
namespace detail {
namespace {

__extension__ using wide_integer = __int128;

}  // namespace

cadence::cadence(std::int64_t start, delay period) : start_(start), numerator_(period.amount()) {
  if (!period.in_ticks() && numerator_ != loop::never) {
    // A sixtieth of a second is no whole number of nanoseconds. A period that misses a multiple of the tick only by
    // that rounding means the multiple.
    const std::int64_t tick_ns = tick_length().count();
    const std::int64_t whole = (numerator_ + tick_ns / 2) / tick_ns;
    if (std::abs(numerator_ - whole * tick_ns) <= std::min(whole, tick_ns / 1000)) {
      numerator_ = whole;
    } else {
      denominator_ = tick_ns;
    }
  }
  if (numerator_ < denominator_) throw std::invalid_argument("a period must last at least one tick of the loop");
}

cadence cadence::starting_now(const game_clock* clock, delay period) {
  return {period.in_ticks() ? now_on(clock) : deadline_on(clock, tick_length()) - 1, period};
}

std::int64_t cadence::tick_of(std::int64_t beat) const noexcept {
  const wide_integer scaled = wide_integer{beat} * numerator_;
  const wide_integer tick = start_ + (denominator_ == 1 ? scaled : (scaled + denominator_ - 1) / denominator_);
  return static_cast<std::int64_t>(std::min<wide_integer>(tick, loop::never));
}

std::int64_t cadence::last_beat_by(std::int64_t tick) const noexcept {
  if (denominator_ == 1) return (tick - start_) / numerator_;  // A wide division takes several times as long.
  return static_cast<std::int64_t>(wide_integer{tick - start_} * denominator_ / numerator_);
}

std::chrono::duration<double> cadence::period() const noexcept {
  return tick_length() * (static_cast<double>(numerator_) / static_cast<double>(denominator_));
}

}  // namespace detail

ticker::ticker(game_clock* clock, delay period, ticker_options options)
    : clock_(clock),
      cadence_(detail::cadence::starting_now(clock, period)),
      catch_up_(std::max<std::int64_t>(options.catch_up, 0)) {}

void ticker::frame_wait::await_suspend(detail::waiter sleeper) {
  sleep_until(sleeper, ticker_->cadence_.tick_of(ticker_->last_frame_ + 1));
}

ticker::frame ticker::frame_wait::await_resume() const {
  clock_sleep::await_resume();
  ticker& owner = *ticker_;
  const std::int64_t wanted = owner.last_frame_ + 1;
  const std::int64_t latest = owner.cadence_.last_beat_by(detail::now_on(owner.clock_));
  owner.last_frame_ = std::max(wanted, latest - owner.catch_up_);
  return {.number = owner.last_frame_, .step = owner.cadence_.period(), .missed = owner.last_frame_ - wanted};
}

}  // namespace cotick
