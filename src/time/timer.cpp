#include <cotick/time/timer.hpp>

#include <algorithm>

#include <cotick/base/survival.hpp>

namespace cotick {

timer::~timer() { detail::survival_check::note_end_of(this); }

void timer::check_clock() const noexcept {
  if (clock_ended_)
    detail::misuse("a timer was started after its game_clock had been destroyed; declare the clock first");
}

void timer::start(delay length, callback function) {
  check_clock();
  set(detail::deadline_on(clock(), length), std::move(function), nullptr);
}

void timer::start_repeating(delay period, callback function) {
  check_clock();
  const auto beats = detail::cadence::starting_now(clock(), period);
  set(beats.tick_of(1), std::move(function), std::make_unique<rhythm>(period, beats));
}

void timer::set(std::int64_t tick, callback function, std::unique_ptr<rhythm> repeat) {
  if (!function) detail::misuse("a timer was started with an empty callback");
  restarts_in_place = repeat == nullptr && clock() == nullptr;
  rhythm_ = std::move(repeat);
  disarm();
  arm(detail::loop::current(), tick);
  target = function.address();
  cold_lines = 1;
  function_ = std::move(function);
}

void timer::restart_slowly(delay length) {
  check_clock();
  if (!was_ever_armed()) detail::misuse("a timer was restarted before it was ever started; call start first");
  const std::int64_t tick = std::max(detail::deadline_on(clock(), length), detail::now_on(clock()));
  if (rhythm_) rhythm_->beats = detail::cadence(tick, rhythm_->period);
  disarm();
  arm(detail::loop::current(), tick);
}

ticks timer::remaining() const noexcept {
  if (!armed()) return ticks{0};
  const std::int64_t present = detail::now_on(clock());
  return ticks{std::max(due(), present) - present};
}

void timer::ring(callback_job& job) {
  auto& self = static_cast<timer&>(job);
  if (self.clock() != nullptr && !self.may_ring()) return;
  if (self.rhythm_) {
    const detail::cadence& beats = self.rhythm_->beats;
    self.arm(detail::loop::current(), beats.tick_of(beats.last_beat_by(detail::now_on(self.clock())) + 1));
  }

  // Held here, the function survives its timer being destroyed or given another.
  callback function = std::move(self.function_);
  const detail::survival_check survival(&self);
  try {
    function();
  } catch (...) {
    detail::scheduler::current().report(std::current_exception());
  }
  if (survival.passed() && !self.function_) self.function_ = std::move(function);
}

}  // namespace cotick
