// How a game clock tells the time. What it does with its alarms is in alarm.cpp.

#include <cotick/time/game_clock.hpp>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace cotick {
namespace {

/// Scales such as 0.1 have no exact binary form. Without this, ten ticks of it would fall short of one.
constexpr long double rounding_slack = 1e-6L;

/// A paused clock with no more seats than this empties them at once, and so lets an idle loop stop ticking.
constexpr std::size_t small_roster = 16;

/// Rounds down.
std::int64_t saturate(long double tick) noexcept {
  constexpr auto last = static_cast<long double>(detail::loop::never);
  return tick >= last ? detail::loop::never : static_cast<std::int64_t>(std::max(tick, 0.0L));
}

std::int64_t saturate_up(long double tick) noexcept {
  const std::int64_t below = saturate(tick);
  return static_cast<long double>(below) < tick ? detail::ticks_after(below, 1) : below;
}

}  // namespace

game_clock::game_clock() noexcept : home_(&detail::loop::current()), offset_(-home_->now()), base_tick_(-offset_) {}

long double game_clock::time_at(long double loop_tick) const noexcept {
  return base_time_ + (loop_tick - static_cast<long double>(base_tick_)) * speed();
}

std::int64_t game_clock::tick_at(std::int64_t loop_tick) const noexcept {
  return saturate(time_at(static_cast<long double>(loop_tick)) + rounding_slack);
}

/// The clock must be running.
std::int64_t game_clock::loop_tick_of(std::int64_t tick) const noexcept {
  const long double ahead = static_cast<long double>(tick) - base_time_ - rounding_slack;
  return detail::ticks_after(base_tick_, saturate_up(ahead / speed()));
}

std::int64_t game_clock::unsteady_now() const noexcept { return ringing_at_ ? *ringing_at_ : tick_at(home_->now()); }

std::int64_t game_clock::deadline_after(delay length) const noexcept {
  const std::int64_t present = now();
  if (length.in_ticks()) return detail::ticks_after(present, length.amount());
  if (length.amount() == 0) return present;
  if (length.amount() == detail::loop::never) return detail::loop::never;
  if (steady_ && on_grid_) return length.deadline(*home_) + offset_;

  const auto tick_ns = static_cast<long double>(home_->options().tick.count());
  const long double precise = time_at(static_cast<long double>(home_->elapsed().count()) / tick_ns);
  const auto replay_lag = static_cast<long double>(tick_at(home_->now()) - present);
  return saturate_up(precise - replay_lag + static_cast<long double>(length.amount()) / tick_ns - rounding_slack);
}

void game_clock::pause() { change_speed(true, scale_); }
void game_clock::resume() { change_speed(false, scale_); }

void game_clock::set_scale(double scale) {
  if (std::isnan(scale) || scale < 0 || scale > largest_scale) {
    throw std::invalid_argument("the scale of a game clock must be from 0 to 1000");
  }
  change_speed(paused_, scale);
}

void game_clock::change_speed(bool paused, double scale) {
  const std::int64_t shown = now();
  const std::int64_t loop_tick = home_->now();
  base_time_ = time_at(static_cast<long double>(loop_tick));
  if (ringing_at_) base_time_ = std::min(base_time_, static_cast<long double>(shown));
  base_tick_ = loop_tick;
  paused_ = paused;
  scale_ = scale;

  offset_ = tick_at(loop_tick) - loop_tick;
  on_grid_ = std::abs(base_time_ - static_cast<long double>(tick_at(loop_tick))) <= rounding_slack;
  steady_ = speed() == 1 && !ringing_at_;

  if (speed() > slowest_filing_ || (speed() == 0 && roster_.size() <= small_roster)) sort_in_all_filed();
  if (speed() != 0) slowest_filing_ = speed();
  schedule_earliest();
}

namespace detail {

std::int64_t now_on(const game_clock* clock) noexcept { return clock != nullptr ? clock->now() : now(); }

std::int64_t deadline_on(const game_clock* clock, delay length) noexcept {
  return clock != nullptr ? clock->deadline_after(length) : length.deadline(loop::current());
}

}  // namespace detail
}  // namespace cotick
