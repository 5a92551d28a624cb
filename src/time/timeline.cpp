#include <cotick/time/timeline.hpp>

#include <algorithm>
#include <cmath>

#include <cotick/wheel/timing_wheel.hpp>

namespace cotick::detail {

std::int64_t timeline::saturate(fine_ticks tick) noexcept {
  return static_cast<std::int64_t>(std::clamp<fine_ticks>(tick, 0, timing_wheel::never));
}

void timeline::change_speed(std::int64_t loop_tick, double speed) noexcept {
  first_tick_at_change_ = first_tick_on(loop_tick);
  start_ = time_at(loop_tick);
  since_ = loop_tick;
  speed_ = static_cast<std::int64_t>(std::ceil(speed * one));
}

bool timeline::is_on_grid() const noexcept { return start_ % one <= slack; }

std::int64_t timeline::tick_at(std::int64_t loop_tick) const noexcept {
  return saturate(time_at(loop_tick) >> fraction_bits);
}

std::int64_t timeline::first_tick_on(std::int64_t loop_tick) const noexcept {
  if (loop_tick <= since_ || speed_ == 0) return first_tick_at_change_;
  return std::min(tick_at(loop_tick - 1) + 1, tick_at(loop_tick));
}

std::int64_t timeline::loop_tick_of(std::int64_t tick) const noexcept {
  if (tick == timing_wheel::never) return tick;
  const fine_ticks ahead = fine_ticks{tick} * one - start_;
  return ahead <= 0 ? since_ : saturate(since_ + (ahead + speed_ - 1) / speed_);
}

std::int64_t timeline::tick_after(std::chrono::nanoseconds length, std::chrono::nanoseconds elapsed,
                                  std::chrono::nanoseconds tick_length) const noexcept {
  const fine_ticks running = fine_ticks{(elapsed - since_ * tick_length).count()} * speed_;
  const fine_ticks end = start_ + (running + fine_ticks{length.count()} * one) / tick_length.count();
  return saturate((end - slack + one - 1) >> fraction_bits);
}

}  // namespace cotick::detail
