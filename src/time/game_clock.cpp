#include <cotick/time/game_clock.hpp>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace cotick {
namespace {

/// Scales such as 0.1 have no exact binary form. Without this, ten ticks of it would fall short of one.
constexpr long double rounding_slack = 1e-6L;

std::int64_t saturate(long double tick) noexcept {
  constexpr auto last = static_cast<long double>(detail::loop::never);
  return tick >= last ? detail::loop::never : static_cast<std::int64_t>(std::max(tick, 0.0L));
}

}  // namespace

game_clock::game_clock() noexcept : home_(&detail::loop::current()), base_tick_(home_->now()) {}

game_clock::~game_clock() {
  for (const auto& [tick, waiting] : alarms_) {
    waiting->queued_ = false;
    waiting->clock_ended_ = true;
    if (waiting->rings_if_clock_ends_) home_->wake(*waiting);
  }
  if (destroyed_ != nullptr) *destroyed_ = true;
}

long double game_clock::time_at(long double loop_tick) const noexcept {
  return base_time_ + (loop_tick - static_cast<long double>(base_tick_)) * speed();
}

std::int64_t game_clock::tick_at(std::int64_t loop_tick) const noexcept {
  return saturate(time_at(static_cast<long double>(loop_tick)) + rounding_slack);
}

std::int64_t game_clock::now() const noexcept {
  detail::scheduler::check_thread(home_);
  return ringing_at_ ? *ringing_at_ : tick_at(home_->now());
}

std::int64_t game_clock::deadline_after(delay length) const noexcept {
  const std::int64_t present = now();
  if (length.in_ticks()) return detail::ticks_after(present, length.amount());
  if (length.amount() <= 0) return present;
  if (length.amount() == detail::loop::never) return detail::loop::never;

  const auto tick_ns = static_cast<long double>(home_->options().tick.count());
  const long double precise = time_at(static_cast<long double>(home_->elapsed().count()) / tick_ns);
  const auto replay_lag = static_cast<long double>(tick_at(home_->now()) - present);
  return saturate(
      std::ceil(precise - replay_lag + static_cast<long double>(length.amount()) / tick_ns - rounding_slack));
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
  schedule_earliest();
}

void game_clock::add(detail::alarm& added, std::int64_t tick) {
  added.place_ = alarms_.emplace(tick, &added);
  added.queued_ = true;
  if (added.place_ == alarms_.begin() && !ringing_at_) schedule_earliest();
}

void game_clock::remove(detail::alarm& removed) noexcept {
  alarms_.erase(removed.place_);
  removed.queued_ = false;
  if (alarms_.empty()) earliest_.cancel();
}

void game_clock::schedule_earliest() {
  if (alarms_.empty() || speed() == 0) return earliest_.cancel();
  const long double ahead = static_cast<long double>(alarms_.begin()->first) - base_time_ - rounding_slack;
  home_->now();
  home_->schedule(earliest_, detail::ticks_after(base_tick_, saturate(std::ceil(ahead / speed()))));
}

/// A fast clock passes several of its ticks in one of the loop's, and shows each in turn so that chained sleeps keep
/// pace. It replays no more than that: after a stall it jumps, as the loop does.
void game_clock::ring_due_alarms() {
  const std::int64_t loop_tick = home_->now();
  const std::int64_t first = std::min(tick_at(std::max(loop_tick - 1, base_tick_)) + 1, tick_at(loop_tick));
  // What a stall has made overdue waits, as in the wheel, until the input of that stall has been polled.
  const std::int64_t last = tick_at(std::min(loop_tick, home_->horizon()));

  bool destroyed = false;
  destroyed_ = &destroyed;
  while (!alarms_.empty() && speed() != 0 && alarms_.begin()->first <= std::min(last, tick_at(loop_tick))) {
    const auto [tick, due] = *alarms_.begin();
    ringing_at_ = std::max(tick, first);
    remove(*due);
    due->run();
    detail::scheduler::current().end_callback();  // What it has cancelled may own the next alarm.
    if (destroyed) return;
  }
  destroyed_ = nullptr;
  ringing_at_.reset();
  schedule_earliest();
}

namespace detail {

std::int64_t now_on(const game_clock* clock) noexcept { return clock != nullptr ? clock->now() : now(); }

std::int64_t deadline_on(const game_clock* clock, delay length) noexcept {
  return clock != nullptr ? clock->deadline_after(length) : length.deadline(loop::current());
}

void alarm::arm(std::int64_t tick) {
  disarm();
  loop& home = loop::current();
  home_id_ = home.id();
  home.now();
  if (clock_ == nullptr) return home.schedule(*this, tick);
  if (tick > clock_->now() || clock_->speed() == 0) return clock_->add(*this, tick);
  home.schedule(*this, 0);
}

void alarm::disarm() noexcept {
  if (pending()) scheduler::current_with_id(home_id_);
  cancel();
  if (queued_) clock_->remove(*this);
}

void clock_sleep::await_suspend(task_handle sleeper) {
  sleeper_ = &*sleeper;
  sleeper_->waits_for = clock() != nullptr ? wait_reason::game_clock : wait_reason::sleep;
  arm(from_ ? ticks_after(*from_, length_.amount()) : deadline_on(clock(), length_));
}

void clock_sleep::await_resume() const {
  if (!clock_ended_) return;
  throw std::system_error(errc::closed, "a game_clock was destroyed while this task slept on it");
}

void clock_sleep::wake(callback_job& self) { scheduler::current().resume(*static_cast<clock_sleep&>(self).sleeper_); }

}  // namespace detail
}  // namespace cotick
